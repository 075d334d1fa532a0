package policy

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func commandPolicy(t *testing.T) *Policy {
	return mustCompile(t,
		Rule{Name: "databases", Commands: words{"mysql*", "psql*"}, Effect: api.Allow},
		Rule{Name: "deploys", Commands: words{"deploy*"}, Effect: api.Hold, Approvers: words{"leads"}},
	)
}

func TestOnlyAMatchedCommandIsRecordedWithArguments(t *testing.T) {
	p := commandPolicy(t)
	for line, want := range map[string]string{
		"mysql -phunter2 app < dump":                    "mysql -p[secret] app < dump",
		"psql postgres://app:hunter2@db/app":            "psql postgres://app:[secret]@db/app",
		"login hunter2":                                 "login",
		"git -C hunter2 commit -m hunter2":              "git commit",
		"login hunter2 && mysql -p'hunter2 hunter2' db": "login; mysql -p[secret] db",
		`psql "$(login hunter2)" app`:                   "psql $(…) app; login",
		"sh -c 'A=hunter2 login hunter2; psql app'":     "login; psql app",
		"export A=hunter2; psql app":                    "psql app",
		"A=hunter2":                                     "(no program)",
		"'login hunter2'":                               "login",
		"login hunter2 | sh":                            "login; (not understood)",
		"psql <<hunter2":                                "(not understood)",
		"psql 'hunter2":                                 "(not understood)",
	} {
		simulation, err := p.Simulate(api.Scenario{Op: api.OpCommand, User: "ada", Command: line})
		if err != nil || simulation.Record.Text != want || strings.Contains(fmt.Sprint(simulation), "hunter2") {
			t.Errorf("%s: got %+v, %v; want the text %q", line, simulation, err, want)
		}
	}
}

func TestApproverSeesEveryProgramOrTheCommandIsRefused(t *testing.T) {
	p := commandPolicy(t)
	d := p.Decide(UserAtRepo{User: "ada"}, Command{"deploy --token abc$(rm -rf x); rm y"})
	if d.Effect != api.Hold || d.Text.Shown != "deploy --token [secret]$(rm -rf x); rm y" {
		t.Errorf("got %+v", d)
	}
	// Here --token is the value of -u, and rm is the program.
	if d := p.Decide(UserAtRepo{User: "ada"}, Command{"deploy; env -u --token rm x"}); d.Effect != api.Deny {
		t.Errorf("got %+v", d)
	}
}
