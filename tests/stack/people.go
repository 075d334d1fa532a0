package stack

import (
	"context"
	"encoding/json"
	"maps"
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

func (s *Stack) ctl(token string) Env {
	return Env{"PATH=" + s.Base.Get("PATH"), "GITGRANT_URL=" + s.Gateway.URL, "GITGRANT_CA_FILE=" + s.Path("ca.pem"), token}
}

// Person returns gitgrantctl's environment for a user.
func (s *Stack) Person(user string) (Env, error) {
	token, err := s.FirstAdmin().Run(s.Dir, "gitgrantctl", "tokens", "create", "--user", user)
	return s.ctl("GITGRANT_TOKEN=" + token), err
}

// Machine enrols a machine in a folder of that name, starts its service, and returns an agent's environment on it.
func (s *Stack) Machine(user, name string) (Env, *Process, error) {
	env := s.Base.With("GITGRANT_HOME=" + s.Path(name))
	token, err := s.FirstAdmin().Run(s.Dir, "gitgrantctl", "enroll", user)
	if err != nil {
		return nil, nil, err
	}
	enroll := env.Command(context.Background(), s.Dir, "gitgrant", "enroll", "--replace", "--name", name, "--ca-file", s.Path("ca.pem"), s.Gateway.URL)
	enroll.Stdin = strings.NewReader(token)
	if _, err := Output(enroll); err != nil {
		return nil, nil, err
	}
	text, err := env.Run(s.Dir, "gitgrant", "env", "--json")
	if err != nil {
		return nil, nil, err
	}
	var wiring map[string]string
	if err := json.Unmarshal([]byte(text), &wiring); err != nil {
		return nil, nil, err
	}
	for _, variable := range slices.Sorted(maps.Keys(wiring)) {
		env = env.With(variable + "=" + wiring[variable])
	}
	service, err := s.StartService(env)
	return env, service, err
}

// StartService starts the service of an enrolled machine.
func (s *Stack) StartService(env Env) (*Process, error) {
	return s.StartProcess(env.Command(context.Background(), s.Dir, "gitgrant", "service"), env.Get("GITGRANT_HOME")+".log", func() error {
		_, err := env.Run(s.Dir, "gitgrant", "status")
		return err
	})
}
