package main

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

// envCheckpoints names the folder of remembered checkpoints, in place of the account's config folder.
const envCheckpoints = "GITGRANT_CHECKPOINTS"

// maxRemembered keeps a verification's request small.
const maxRemembered = 100

// checkpoints are those of one gateway that this account has seen, a file for each. Only a verification replaces
// earlier ones: a newer checkpoint alone may be of a chain that was cut in between.
type checkpoints struct {
	dir   string   // empty without a config folder
	files []string // as they stood at the start of the command, oldest first
}

func (c *ctl) checkpoints() (*checkpoints, error) {
	login, err := c.target("")
	if err != nil {
		return nil, err
	}
	root := os.Getenv(envCheckpoints)
	if root == "" {
		config, err := os.UserConfigDir()
		if err != nil {
			return new(checkpoints), nil //nolint:nilerr // add says that nothing can be remembered
		}
		root = filepath.Join(config, "gitgrantctl", "checkpoints")
	}
	return openCheckpoints(filepath.Join(root, url.QueryEscape(login.Gateway)))
}

func openCheckpoints(dir string) (*checkpoints, error) {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read the remembered checkpoints: %w", err)
	}
	m := &checkpoints{dir: dir}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".json" {
			m.files = append(m.files, filepath.Join(dir, entry.Name()))
		}
	}
	return m, nil
}

func (m *checkpoints) tokens() ([]string, error) {
	var tokens []string
	for _, file := range m.files {
		checkpoint, err := readCheckpoint(file)
		if errors.Is(err, fs.ErrNotExist) {
			continue // another run has just verified and replaced it
		}
		if err != nil {
			return nil, fmt.Errorf("a remembered checkpoint cannot be read: %w; remove that file", err)
		}
		tokens = append(tokens, checkpoint.Token)
	}
	return tokens, nil
}

func (m *checkpoints) write(checkpoint api.Checkpoint) error {
	if m.dir == "" {
		return errors.New("this account has no config folder")
	}
	if err := os.MkdirAll(m.dir, 0o700); err != nil {
		return err
	}
	name := time.Now().UTC().Format("20060102T150405.000000000Z") + ".json"
	return atomicfile.WriteJSON(filepath.Join(m.dir, name), checkpoint, 0o600)
}

// add remembers one more. Past the limit it drops one from the middle, and so keeps the oldest and the newest.
func (m *checkpoints) add(checkpoint api.Checkpoint) error {
	if err := m.write(checkpoint); err != nil || len(m.files) < maxRemembered {
		return err
	}
	return os.RemoveAll(m.files[len(m.files)/2])
}

// replace remembers the end of a chain that was verified, which stands for all that were read before.
func (m *checkpoints) replace(verified api.Checkpoint) error {
	if err := m.write(verified); err != nil {
		return err
	}
	for _, file := range m.files {
		if err := os.RemoveAll(file); err != nil {
			return err
		}
	}
	return nil
}
