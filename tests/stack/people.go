package stack

import (
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
)

func (s *Stack) enrol() (err error) {
	if s.Admin, err = s.Person("grace"); err != nil {
		return err
	}
	s.Agent, s.Service, err = s.Machine("ada", "agent")
	return err
}

// FirstAdmin returns the view of whoever reads the token that the gateway wrote at first start.
func (s *Stack) FirstAdmin() Env {
	return s.ctl("GITGRANT_TOKEN_FILE=" + s.Path(s.Gateway.Name, "issuer", "admin.token"))
}

// Administer runs gitgrantctl with the first admin token. Where that has ended, it has the gateway's host make another.
func (s *Stack) Administer(args ...string) (string, error) {
	env := s.FirstAdmin()
	out, err := env.Run(s.Dir, "gitgrantctl", args...)
	if err == nil || !strings.Contains(err.Error(), "the first admin token has ended") {
		return out, err
	}
	token, err := s.Gateway.Env().Run(s.Dir, "caddy", "gitgrant", "admin-token", "--config", s.Gateway.Caddyfile())
	if err != nil {
		return "", err
	}
	if err := os.WriteFile(env.Get("GITGRANT_TOKEN_FILE"), []byte(token), 0o600); err != nil {
		return "", err
	}
	return env.Run(s.Dir, "gitgrantctl", args...)
}

func (s *Stack) ctl(token string) Env {
	env := Env{"PATH=" + s.Base.Get("PATH"), "GORACE=" + s.Base.Get("GORACE"), "GITGRANT_URL=" + s.Gateway.URL, "GITGRANT_CA_FILE=" + s.Path("ca.pem"), token}
	env = env.With("GITGRANT_CHECKPOINTS=" + s.Path("checkpoints"))
	if proxy := s.Base.Get("HTTPS_PROXY"); proxy != "" {
		env = env.With("HTTPS_PROXY=" + proxy)
	}
	return env
}

// Person returns gitgrantctl's environment for a user.
func (s *Stack) Person(user string) (Env, error) {
	token, err := s.Administer("tokens", "create", "--user", user)
	return s.ctl("GITGRANT_TOKEN=" + token), err
}

// Machine enrols a machine in a folder of that name, starts its service, and returns an agent's environment on it.
func (s *Stack) Machine(user, name string) (Env, *Process, error) {
	env := s.Base.With("GITGRANT_HOME=" + s.Path(name))
	err := s.Enrol(user, env.Command(context.Background(), s.Dir, "gitgrant", "enroll", "--replace", "--name", name, s.Gateway.URL))
	if err == nil {
		env, err = s.Wire(env)
	}
	if err != nil {
		return nil, nil, err
	}
	service, err := s.StartService(env)
	return env, service, err
}

// Enrol runs a `gitgrant enroll` command with a new token for the user.
func (s *Stack) Enrol(user string, enrol *exec.Cmd) error {
	token, err := s.Administer("enroll", user)
	if err != nil {
		return err
	}
	enrol.Stdin = strings.NewReader(token)
	enrol.Args = append(enrol.Args, "--ca-file", s.Path("ca.pem"))
	_, err = Output(enrol)
	return err
}

// Wire adds what `gitgrant env` prints on an enrolled machine.
func (s *Stack) Wire(env Env) (Env, error) {
	text, err := env.Run(s.Dir, "gitgrant", "env", "--json")
	var wiring map[string]string
	if err == nil {
		err = json.Unmarshal([]byte(text), &wiring)
	}
	for _, variable := range slices.Sorted(maps.Keys(wiring)) {
		env = env.With(variable + "=" + wiring[variable])
	}
	return env, err
}

// StartService starts the service of an enrolled machine.
func (s *Stack) StartService(env Env) (*Process, error) {
	return s.StartProcess(env.Command(context.Background(), s.Dir, "gitgrant", "service"), env.Get("GITGRANT_HOME")+".log", func() error {
		_, err := env.Run(s.Dir, "gitgrant", "status")
		return err
	})
}
