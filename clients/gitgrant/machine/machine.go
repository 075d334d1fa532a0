// Package machine keeps an agent machine's files: its enrolment, and the git config that routes through the gateway.
package machine

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/atomicfile"
)

const format = 1

// ErrNotEnrolled means that a home has no enrolment.
var ErrNotEnrolled = errors.New("this machine is not enrolled; ask an admin for a token and run `gitgrant enroll URL`")

// Enrolment is a machine's key and where it is registered.
type Enrolment struct {
	Format  int    `json:"format"`
	Gateway string `json:"gateway"`
	User    string `json:"user"`
	Machine string `json:"machine"`
	Seed    []byte `json:"key"`
	CA      string `json:"ca,omitempty"`
}

func enrolmentPath(home string) string { return filepath.Join(home, "enrolment.json") }

// Load reads the enrolment of a home.
func Load(home string) (*Enrolment, error) {
	data, err := os.ReadFile(enrolmentPath(home))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotEnrolled
	}
	if err != nil {
		return nil, err
	}
	e := new(Enrolment)
	switch err := json.Unmarshal(data, e); {
	case e.Format > format:
		return nil, fmt.Errorf("%s was written by a newer gitgrant; upgrade this one", enrolmentPath(home))
	case err != nil || len(e.Seed) != ed25519.SeedSize:
		return nil, fmt.Errorf("%s is damaged; ask an admin for a token and run `gitgrant enroll --replace URL`", enrolmentPath(home))
	}
	return e, nil
}

// Save writes the enrolment, for its owner's eyes alone.
func (e *Enrolment) Save(home string) error {
	e.Format = format
	data, err := json.MarshalIndent(e, "", "  ")
	if err != nil {
		return err
	}
	return atomicfile.Write(enrolmentPath(home), append(data, '\n'), 0o600)
}

// Client returns a client that proves the enrolment's key.
func (e *Enrolment) Client() (*apiclient.Machine, error) {
	return apiclient.NewMachine(e.Gateway, ed25519.NewKeyFromSeed(e.Seed), []byte(e.CA))
}
