package apiclient

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

// Login is what `gitgrantctl login` stores.
type Login struct {
	Gateway string    `json:"gateway"`
	CA      string    `json:"ca,omitempty"`
	Token   api.Token `json:"token"`
}

// LoginPath returns where the account's login stands.
func LoginPath() (string, error) {
	config, err := os.UserConfigDir()
	return filepath.Join(config, "gitgrantctl", "login.json"), err
}

// LoadLogin returns the zero Login where none is stored.
func LoadLogin() (login Login, _ error) {
	path, err := LoginPath()
	if err != nil {
		return login, nil //nolint:nilerr // without a home there is no login
	}
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return login, nil
	}
	if err == nil && json.Unmarshal(data, &login) != nil {
		err = fmt.Errorf("%s is damaged; remove it and log in again", path)
	}
	return login, err
}

// Save writes the login, for its owner's eyes alone.
func (l Login) Save() error {
	path, err := LoginPath()
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return atomicfile.WriteJSON(path, l, 0o600)
}
