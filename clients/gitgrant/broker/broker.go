// Package broker lets an agent in a sandbox commit and push as its person: one MCP server for each project, on the host.
package broker

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/gitgrant/gitgrant/clients/gitgrant/background"
	"github.com/gitgrant/gitgrant/clients/gitgrant/broker/project"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
)

const firstPort = 3015

// Broker is one project's server. It outlasts a stop, so that a restart accepts nothing.
type Broker struct {
	Name    string           `json:"name"`
	Port    int              `json:"port"`
	Token   string           `json:"token"`
	Project *project.Project `json:"project"`

	dir string // of its files, outside the project
}

func (b *Broker) address() string { return fmt.Sprint("127.0.0.1:", b.Port) }

// URL returns where the broker answers.
func (b *Broker) URL() string { return "http://" + b.address() + "/mcp" }

// TokenFile returns the file that holds the bearer token.
func (b *Broker) TokenFile() string { return filepath.Join(b.dir, "token") }

func (b *Broker) job() background.Job {
	return background.Job{Name: "gitgrant-broker-" + b.Name, Args: []string{"broker", "serve", "--name", b.Name}, LockFile: filepath.Join(b.dir, "broker.lock")}
}

// Running reports whether the broker's process lives.
func (b *Broker) Running() bool { return b.job().Running() }

// Stop ends the broker's process.
func (b *Broker) Stop() error { return b.job().Stop() }

func root() (string, error) {
	home, err := local.OwnHome()
	return home.Path("brokers"), err
}

// All returns the account's brokers, running or not.
func All() (brokers []*Broker, _ error) {
	dir, err := root()
	if err != nil {
		return nil, err
	}
	entries, _ := os.ReadDir(dir) // there may be none yet
	for _, entry := range entries {
		b := &Broker{dir: filepath.Join(dir, entry.Name())}
		data, err := os.ReadFile(filepath.Join(b.dir, "broker.json"))
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil || json.Unmarshal(data, b) != nil || b.Project == nil || b.Token == "" {
			return nil, fmt.Errorf("%s is damaged; remove it, look over that project's config and hooks, and start its broker again", b.dir)
		}
		brokers = append(brokers, b)
	}
	return brokers, nil
}

// Find returns the broker of that name or, without one, that of the project which holds dir.
func Find(name, dir string) (*Broker, error) {
	brokers, err := All()
	if dir, _ = filepath.Abs(dir); err != nil {
		return nil, err
	}
	slices.SortFunc(brokers, func(a, b *Broker) int { return len(b.Project.Dir) - len(a.Project.Dir) })
	for _, b := range brokers {
		if strings.EqualFold(b.Name, name) || name == "" && b.Project.Holds(dir) {
			return b, nil
		}
	}
	return nil, fmt.Errorf("there is no broker for %s; start one with `gitgrant broker start`", cmp.Or(name, dir))
}

// Options are the person's choices at start.
type Options struct {
	Dir, Name    string
	Port         int
	Accept       bool
	ProjectHooks *bool // nil keeps the earlier choice
}

// Started says how a start went.
type Started struct {
	*Broker
	How      string
	Accepted []string // the changes that were accepted
	Refusing error    // why it refuses calls for now
}

var notInName = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// Start starts a project's broker, or starts it anew.
func Start(ctx context.Context, o Options) (s Started, err error) {
	others, err := All()
	if err != nil {
		return s, err
	}
	found, err := project.Find(ctx, o.Dir)
	if err != nil {
		return s, err
	}
	b := &Broker{Name: strings.Trim(notInName.ReplaceAllString(filepath.Base(found.Dir), "-"), "-."), Token: "ggb_" + rand.Text(), Project: found}
	if at := slices.IndexFunc(others, func(other *Broker) bool { return other.Project.Dir == found.Dir }); at >= 0 {
		b, others = others[at], slices.Delete(slices.Clone(others), at, at+1)
	}
	running := *b
	if err := b.configure(o, others); err != nil {
		return s, err
	}
	if s.Broker = b; b.Project.Accepted == nil || o.Accept {
		b.Project.GitDir, b.Project.CommonDir = found.GitDir, found.CommonDir
		if s.Accepted, err = b.Project.Accept(ctx); err != nil {
			return s, err
		}
	}
	if s.Refusing = b.Project.Check(ctx); running.dir != "" {
		err = running.Stop()
	}
	if err != nil {
		return s, err
	}
	if err := b.choosePort(o.Port, others); err != nil {
		return s, err
	}
	if err := local.MakeFolder(b.dir, false); err != nil {
		return s, err
	}
	if err := atomicfile.WriteJSON(filepath.Join(b.dir, "broker.json"), b, 0o600); err != nil {
		return s, err
	}
	if err := atomicfile.Write(b.TokenFile(), []byte(b.Token+"\n"), 0o600); err != nil {
		return s, err
	}
	s.How, err = b.job().Start(func() error {
		if !b.Running() {
			return errors.New("its process has ended")
		}
		_, err := b.Tools(ctx)
		return err
	})
	return s, err
}

func (b *Broker) configure(o Options, others []*Broker) error {
	dir, err := root()
	b.Name, b.dir = cmp.Or(o.Name, b.Name, "project"), filepath.Join(dir, fmt.Sprintf("%.8x", sha256.Sum256([]byte(b.Project.Dir))))
	if o.ProjectHooks != nil {
		b.Project.ProjectHooks = *o.ProjectHooks
	}
	self, _ := os.Executable() // Start reports that
	switch {
	case err != nil:
		return err
	case notInName.MatchString(b.Name) || len(b.Name) > 100:
		return errors.New("a broker's name holds only letters, digits and . _ -")
	case slices.ContainsFunc(others, func(other *Broker) bool { return strings.EqualFold(other.Name, b.Name) }):
		return fmt.Errorf("another project's broker is named %s; choose another with --name", b.Name)
	case b.Project.Holds(dir), b.Project.Holds(os.TempDir()), b.Project.Holds(self) && !b.Project.ProjectHooks:
		return errors.New("the project holds gitgrant's own program or files, which the sandbox could then change; use a smaller folder")
	}
	return nil
}

// choosePort keeps the broker's earlier port where it can, so that the sandbox's config stays right.
func (b *Broker) choosePort(wanted int, others []*Broker) error {
	free := func(port int) bool {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
		return err == nil && listener.Close() == nil
	}
	if wanted != 0 {
		if b.Port = wanted; wanted < 0 || !free(wanted) {
			return fmt.Errorf("port %d cannot be used; choose another, or leave --port out", wanted)
		}
		return nil
	}
	for b.Port = cmp.Or(b.Port, firstPort); b.Port < 1<<16; b.Port++ {
		if !slices.ContainsFunc(others, func(other *Broker) bool { return other.Port == b.Port && other.Running() }) && free(b.Port) {
			return nil
		}
	}
	return errors.New("no port is free")
}
