package grantissuer

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/gitgrant/gitgrant/grantissuer/policy"
	"github.com/gitgrant/gitgrant/grantissuer/store"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	// sessionInPerson is how long a sign-in that can approve lasts.
	sessionInPerson      = 12 * time.Hour
	storedLoginLifetime  = 30 * 24 * time.Hour
	confirmationLifetime = 2 * time.Minute
)

func (i *Issuer) options(context.Context, jsonhttp.None, jsonhttp.None) (api.Options, error) {
	return api.Options{SSO: i.SSO != nil}, nil
}

// createLink puts the secret in the fragment, which reaches no log and which a link preview does not use up.
func (i *Issuer) createLink(_ context.Context, c Caller, req api.InviteRequest) (api.Link, error) {
	req.User = cmp.Or(policy.Fold(req.User), c.User)
	if !c.Admin && req.User != c.User {
		return api.Link{}, refusal.Denied.Errorf("%s holds no role with `admin`, and so can make a link only for themselves", c)
	}
	secret := "ggl_" + rand.Text()
	link := api.Link{URL: i.URL + api.ConsolePath + "sign-in#" + secret, User: req.User, Expires: time.Now().Add(req.TTL).UTC()}
	return link, i.issueVoucher(c, api.ForSignIn, secret, req)
}

func (i *Issuer) login(_ context.Context, _ jsonhttp.None, req api.LoginRequest) (api.Token, error) {
	token := api.Token{Kind: api.StoredLogin, Name: shortName(req.Name), Expires: time.Now().Add(storedLoginLifetime).UTC()}
	switch {
	case req.Purpose == api.ForApprovingLogin, req.Purpose == api.ForSignIn && req.Approve:
		token.Kind, token.Expires = api.Personal, time.Now().Add(sessionInPerson).UTC()
	case req.Purpose != api.ForLogin && req.Purpose != api.ForSignIn:
		return api.Token{}, refusal.Invalid.Errorf("a login takes a sign-in link or a confirmed code")
	}
	return i.redeem(req.Purpose, req.Secret, token)
}

func consoleSession(user string) api.Token {
	return api.Token{Kind: api.Console, Name: "browser", User: user, Expires: time.Now().Add(sessionInPerson).UTC()}
}

// SignInByLink opens a browser's session for a link's secret.
func (i *Issuer) SignInByLink(secret string) (api.Token, error) {
	return i.redeem(api.ForSignIn, secret, consoleSession(""))
}

func (i *Issuer) redeem(purpose api.Purpose, secret string, token api.Token) (api.Token, error) {
	if err := i.syncPeople(); err != nil {
		return api.Token{}, err
	}
	err := i.store.Redeem(purpose, secret, func(tx *store.Tx, voucher store.Voucher) (err error) {
		token.User = voucher.User
		token, err = signIn(tx, token, i.InForce())
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		const wrong = "the sign-in link is wrong, used or expired; ask an admin to run `gitgrantctl link USER`"
		err = refusal.Denied.Errorf(wrong).With(api.CodeNoVoucher)
	}
	return token, err
}

// Logout revokes the caller's own token.
func (i *Issuer) Logout(ctx context.Context, c Caller, _ jsonhttp.None) (api.Token, error) {
	return i.revokeToken(ctx, c, c.ID)
}

var codeShape = regexp.MustCompile(fmt.Sprintf(`^[A-Z2-7]{%d}$`, api.CodeLength))

// Confirm lets the program that showed a code enrol or log in as the caller.
// noExpiry is the caller's word that agents cannot read the key that will be enrolled.
func (i *Issuer) Confirm(c Caller, purpose api.Purpose, typed string, noExpiry bool) error {
	// A code has no 0, 1 or 8, so those can only be misread letters.
	code := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B").Replace(strings.ToUpper(strings.TrimSpace(typed)))
	switch {
	case !c.inPerson() || !slices.Contains([]api.Purpose{api.ForEnrolment, api.ForLogin, api.ForApprovingLogin}, purpose):
		return refusal.Denied.Errorf("there is nothing of that kind for %s to confirm", c)
	case !codeShape.MatchString(code):
		return refusal.Invalid.Errorf("a code has %d letters and digits; type it as your terminal shows it", api.CodeLength)
	}
	expires := time.Now().Add(confirmationLifetime)
	voucher := store.Voucher{Purpose: purpose, User: c.User, Expires: expires, NoExpiry: noExpiry}
	return i.store.Write(context.TODO(), func(tx *store.Tx) error {
		if err := tx.AddConfirmation(code, voucher); err != nil {
			return err
		}
		return auditVoucher(tx, voucher, c)
	})
}
