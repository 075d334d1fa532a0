package main

import (
	"io"
	"regexp"
	"strings"

	"github.com/gitgrant/gitgrant/tests/stack"
)

// refuseOnlySecrets replaces the demo's rules with one that passes every new commit.
func refuseOnlySecrets(s *stack.Stack) error {
	roles, _, _ := strings.Cut(s.Gateway.Policy, "\nrule ")
	s.Gateway.Policy = roles + "\nrule all {\n\tbranches **\n\tworkflows\n\tallow\n}\n"
	return nil
}

var rejected = regexp.MustCompile(`(?m)\[(?:remote )?rejected\] \((.*)\)$`)

// push sends one ref through the gateway. It returns the reason if that is refused.
func (b *bench) push(s *stack.Stack, dir, repo, refspec string) (refusal string, _ error) {
	out, err := stack.Output(s.Agent.Command(b.ctx, dir, "git", "push", "--porcelain", s.RepoURL(repo), refspec))
	if groups := rejected.FindStringSubmatch(out); groups != nil {
		return groups[1], nil
	}
	return "", err
}

func isForSecret(refusal string) bool { return strings.Contains(refusal, "secret found") }

func (b *bench) fastImport(s *stack.Stack, dir string, history io.Reader) error {
	cmd := s.Base.Command(b.ctx, dir, "git", "fast-import", "--quiet", "--force")
	cmd.Stdin = history
	_, err := stack.Output(cmd)
	return err
}
