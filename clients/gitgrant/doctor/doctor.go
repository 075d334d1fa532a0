// Package doctor names each cause that keeps git from the gateway or lets an agent go around it, with its fix.
package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/install"
	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/clients/gitgrant/service"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// Status is how a check went.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Warn Status = "warn" // git works, but there is a risk
	Fail Status = "fail"
)

// Finding is one result. It never holds a credential.
type Finding struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"`
}

type exam struct {
	ctx      context.Context
	home     local.Home
	status   service.Status
	table    route.Table
	reach    []string // what an agent could use to go around the gateway
	environ  []string // an agent's
	findings []Finding
}

// Examine runs every check. complete fills in the options of an installation.
func Examine(ctx context.Context, home local.Home, complete func(install.Options) (install.Options, error)) []Finding {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	e := &exam{ctx: ctx, home: home, environ: os.Environ()}
	e.checkGit()
	e.checkService()
	e.checkHelper()
	e.checkHostFile()
	e.checkWiring(complete)
	e.checkURLs()
	e.checkCredentials()
	e.checkGatewaySecrets()
	e.conclude()
	return e.findings
}

// conclude says what the gateway is worth on this machine.
func (e *exam) conclude() {
	if e.reach == nil && e.status.GatewayHost.SecretFiles == nil {
		e.note(Warn, "verdict", "there is no verdict: the gateway has yet to say where its secrets are", "")
		return
	}
	if e.reach == nil {
		e.ok("verdict", "this machine is a boundary: no way around the gateway was found in an agent's reach")
		return
	}
	e.note(Warn, "verdict", "this machine is only a guard rail: the wiring stops mistakes, but an agent can reach "+
		strings.Join(slices.Compact(e.reach), " and "), "") // each of those findings has its fix
}

func (e *exam) ok(check, format string, args ...any) {
	e.findings = append(e.findings, Finding{check, OK, fmt.Sprintf(format, args...), ""})
}

func (e *exam) note(status Status, check, detail, fix string) {
	if finding := (Finding{check, status, detail, fix}); !slices.Contains(e.findings, finding) {
		e.findings = append(e.findings, finding)
	}
}

// failed notes an error, with the fallback for a fix unless it brings its own.
func (e *exam) failed(check string, err error, fallback string) {
	if problem, ok := errors.AsType[*local.Problem](err); ok {
		e.note(Fail, check, problem.Cause.Error(), problem.Fix)
		return
	}
	e.note(Fail, check, err.Error(), fallback)
}

func (e *exam) run(dir, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(e.ctx, program, args...)
	cmd.Dir, cmd.Env = dir, e.environ
	out, err := cmd.Output()
	return strings.TrimSpace(string(out)), err
}

func (e *exam) checkGit() {
	e.environ = slices.DeleteFunc(e.environ, func(entry string) bool { return strings.HasPrefix(entry, "GIT_CONFIG_COUNT=") })
	text, err := e.run("", "git", "version")
	switch e.environ = os.Environ(); {
	case err != nil:
		e.note(Fail, "git", "git is not on PATH, or does not start", "install git "+version.MinGit+" or newer")
	case !version.SupportsGit(text):
		e.note(Fail, "git", text+" drops the wiring in submodules", "install git "+version.MinGit+" or newer")
	default:
		e.ok("git", "%s", text)
	}
}

func (e *exam) checkService() {
	var err error
	e.status, err = service.GetStatus.Do(e.ctx, "", local.None{})
	if err != nil {
		check := "service"
		if errors.Is(err, local.ErrBlocked) {
			check = "socket"
		}
		e.failed(check, err, "restart the service")
		if _, err := machine.Load(string(e.home)); err != nil && !e.home.Shared() {
			e.failed("enrolment", err, "run `gitgrant enroll --replace URL`")
		}
		return
	}
	e.ok("service", "version %s, in %s", e.status.Version, e.home)
	if e.status.Version != version.Build {
		e.note(Warn, "versions", "the service is "+e.status.Version+", and this program "+version.Build, "restart the service")
	}
	if e.status.Machine == "" {
		e.failed("enrolment", e.status.Err(), "run `gitgrant enroll URL`")
		return
	}
	e.ok("enrolment", "%s, machine %s", e.status.User, e.status.Machine)
	if e.status.Hosts == nil && e.status.Problem != "" {
		e.failed("gateway", e.status.Err(), "ask the gateway's operator")
		return
	}
	e.ok("gateway", "%s serves %s", e.status.Gateway, strings.Join(e.status.Hosts, " "))
	if lasts, advice := e.status.KeyLifetime(); advice != "" {
		e.note(Warn, "key", "the machine's key "+lasts, advice)
	} else {
		e.ok("key", "it %s", lasts)
	}
	if ahead := e.status.ClockAhead; ahead.Abs() > 30*time.Second {
		e.note(Warn, "clock", "this machine's clock differs from the gateway's by "+ahead.Abs().String(), "turn on time synchronisation on both")
	} else {
		e.ok("clock", "it agrees with the gateway's")
	}
}

func (e *exam) checkHelper() {
	path, err := exec.LookPath(machine.HelperName)
	if err != nil {
		e.note(Fail, "helper", machine.HelperName+" is not on PATH", "add its folder to PATH, also for programs that start from the desktop")
		return
	}
	if text, _ := e.run("", path, "--version"); !strings.HasSuffix(text, " "+version.Build) {
		e.note(Warn, "versions", path+" is not version "+version.Build, "install both programs from one release")
	}
	e.ok("helper", "%s", path)
}

func (e *exam) checkHostFile() {
	var err error
	hostFile := machine.IncludedFile(e.home)
	e.table, err = route.Load(e.home)
	if err == nil {
		_, err = os.ReadFile(hostFile)
	}
	if err != nil {
		e.note(Fail, "host file", hostFile+" or the list of governed owners cannot be read",
			"enrol, and start the service, which writes it")
		return
	}
	if e.status.Account != "" || !e.home.Shared() {
		err = e.checkWriters(cmp.Or(e.status.Account, local.Self()))
	}
	if err != nil {
		e.failed("host file", err, "restart the service")
	} else {
		e.ok("host file", "%s", hostFile)
	}
}

func (e *exam) checkWriters(service string) error {
	included := machine.IncludedFile(e.home)
	for _, path := range []string{string(e.home), e.home.HostFile(), filepath.Dir(included), included} {
		if err := local.CheckWriters(path, service); err != nil {
			return err
		}
	}
	return nil
}

func (e *exam) checkWiring(complete func(install.Options) (install.Options, error)) {
	variables, err := machine.Wiring(e.home, os.Getenv)
	if err != nil {
		e.failed("wiring", err, "")
	}
	e.environ = machine.Environ(e.environ, variables)
	wired := err == nil && !slices.ContainsFunc(variables, func(v machine.Variable) bool { return os.Getenv(v.Name) != v.Value })
	if wired {
		e.ok("wiring", "this shell's git uses the gateway")
	}
	for _, harness := range install.Harnesses {
		for flag, managed := range []bool{false, true} {
			o, _ := complete(install.Options{Harness: harness, Managed: managed}) // without its own path, the launcher shows as drifted
			installed, drift := install.Check(o)
			name := []string{"", "--managed "}[flag] + harness
			wired = wired || installed
			switch {
			case errors.Is(drift, install.ErrRewritesURLs):
				e.note(Warn, "wiring", drift.Error(), "run `gitgrant install "+name+"`")
			case drift != nil:
				e.note(Fail, "wiring", drift.Error(), "run `gitgrant install "+name+"`")
			case installed:
				e.ok("wiring", "%s is installed", name)
			}
		}
	}
	if !wired {
		e.note(Warn, "wiring", "no harness is installed", "run `gitgrant install HARNESS`, or start agents with `gitgrant run`")
	}
}
