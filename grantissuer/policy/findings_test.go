package policy

import (
	"testing"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/review"
)

func TestKnownSecretsStayWhereRulesConfineThem(t *testing.T) {
	fixtures := Rule{Name: "s", Secrets: words{"*"}, Paths: words{"testdata"}, Effect: api.Allow}
	forOthers, oneValue, keptOut := fixtures, fixtures, fixtures
	forOthers.Users, oneValue.Secrets = words{"bo"}, words{"abc"}
	keptOut.Paths, keptOut.Effect = words{"prod"}, api.Deny
	for _, c := range []struct {
		rule     Rule
		from, to string
		want     api.Effect
	}{
		{fixtures, "testdata/a", "src/a", api.Deny},
		{fixtures, "testdata/a", "", api.Deny},
		{fixtures, "testdata/a", "testdata/b", api.Allow},
		{fixtures, "src/a", "lib/a", api.Allow},
		{forOthers, "testdata/a", "src/a", api.Deny},
		{oneValue, "src/a", "lib/a", api.Deny},
		{keptOut, "src/a", "prod/a", api.Deny},
		{keptOut, "prod/a", "src/a", api.Allow},
	} {
		p := mustCompile(t, c.rule, Rule{Name: "all", Effect: api.Allow}).ForPush(ada)
		ref := pushTo("x", review.Update)
		ref.Findings = []review.Finding{{Detector: "jwt", Fingerprint: "abc", Path: c.to, Known: true, KnownAt: c.from}}
		if got := p.Decide(&review.Facts{}, ref); got.Effect != c.want {
			t.Errorf("%+v: got %s", c, got.Effect)
		}
		if p.Gives(&review.Facts{Exemption: review.Exemption{SecretsMayMove: true}}) {
			t.Errorf("%+v lets secrets move unseen", c.rule)
		}
	}
}
