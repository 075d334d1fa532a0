package stack

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gitgrant/gitgrant/tests/standin"
)

// RepoDir returns the folder of a repository of the stand-in.
func (s *Stack) RepoDir(name string) string { return filepath.Join(s.GitHub.Root, name+".git") }

// RepoURL returns its URL.
func (s *Stack) RepoURL(name string) string { return s.GitURL + "/" + name + ".git" }

// seed leaves alone what an earlier run in the same folder made.
func (s *Stack) seed() error {
	for _, name := range []string{"acme/pay-api", "acme/pay-web", "acme/site", "acme/payroll", "oss/library"} {
		if _, err := os.Stat(s.RepoDir(name)); err == nil {
			continue
		}
		readme := "# " + name + "\n"
		history := fmt.Sprintf("commit refs/heads/main\ncommitter Demo <demo@example.com> 1700000000 +0000\ndata 13\nFirst commit\nM 644 inline README.md\ndata %d\n%s\n", len(readme), readme)
		if err := s.NewRepo(name, strings.NewReader(history)); err != nil {
			return err
		}
	}
	return os.WriteFile(filepath.Join(s.RepoDir("acme/pay-web"), standin.PropertiesFile), []byte("team=payments\n"), 0o644)
}

// NewRepo adds a repository to the stand-in. Its history, where not nil, is input for git fast-import.
func (s *Stack) NewRepo(name string, history io.Reader, initArgs ...string) error {
	dir := s.RepoDir(name)
	if _, err := s.Base.Run(s.Dir, "git", append([]string{"init", "--quiet", "--bare", "--template=", dir}, initArgs...)...); err != nil {
		return err
	}
	if err := standin.InstallHook(dir); err != nil || history == nil {
		return err
	}
	cmd := s.Base.Command(context.Background(), dir, "git", "fast-import", "--quiet")
	cmd.Stdin = history
	_, err := Output(cmd)
	return err
}
