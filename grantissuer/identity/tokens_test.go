package identity

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
)

func TestEachKindOfTokenHasItsRights(t *testing.T) {
	for kind, want := range map[api.TokenKind]struct {
		rights         string
		mints, decides bool
	}{
		api.Console:     {api.AllRights.String(), true, true},
		api.Personal:    {api.AllRights.String(), true, true},
		api.FirstAdmin:  {api.AllRights.String(), true, false},
		api.StoredLogin: {"audit,list,revoke,keys", false, false},
		api.Automation:  {"audit", false, false},
	} {
		c := Caller{Token: api.Token{Kind: kind, Rights: api.Rights{api.RightAudit}}, Admin: true}
		var rights api.Rights
		for _, right := range api.AllRights {
			if c.checkRight(right) == nil {
				rights = append(rights, right)
			}
		}
		mints, decides := c.checkMayMint() == nil, c.Viewer().CannotDecide == nil
		if rights.String() != want.rights || mints != want.mints || decides != want.decides {
			t.Errorf("%s: rights %s, mints %v, decides %v", kind, rights, mints, decides)
		}
	}
}

func TestABrowsersSessionIsOnlyACookieAndEnds(t *testing.T) {
	g := newGateway(t, nil)
	link := g.link("ada")
	session, err := g.tokens.SignInByLink(t.Context(), link)
	g.must(err)
	g.must(g.authenticate(session))
	_, err = g.tokens.SignInByLink(t.Context(), link)
	g.refused(err, "wrong, used or expired")
	_, err = g.tokens.Authenticate(t.Context(), session.Secret, false)
	g.refused(err, "the token is wrong")
	g.pass(sessionInPerson)
	g.refused(g.authenticate(session), "the token is wrong")
}

func TestTheFirstAdminTokenEndsWhenAnAdminSignsIn(t *testing.T) {
	g := newGateway(t, nil)
	path := filepath.Join(t.TempDir(), "admin.token")
	g.must(g.store.Write(t.Context(), func(tx *store.Tx) error { return g.tokens.SettleFirstAdmin(tx, path) }))
	secret, err := os.ReadFile(path)
	g.must(err)
	first := api.Token{Secret: strings.TrimSpace(string(secret))}
	_, err = g.tokens.SignInByLink(t.Context(), g.link("ada"))
	g.must(err)
	g.must(g.authenticate(first))
	_, err = g.tokens.SignInByLink(t.Context(), g.link("grace"))
	g.must(err)
	g.refused(g.authenticate(first), "the first admin token has ended")
}
