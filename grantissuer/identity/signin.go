package identity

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
	maxInvitation        = 7 * 24 * time.Hour
)

// Invite makes a one-time token with which a machine enrols.
func (t *Tokens) Invite(ctx context.Context, admin Caller, req api.InviteRequest) (api.Invitation, error) {
	invitation := api.Invitation{
		Token: "gge_" + rand.Text(), User: policy.Fold(req.User), Gateway: t.URL,
		Expires: t.Now().Add(req.TTL).UTC(),
	}
	return invitation, t.issueVoucher(ctx, admin, api.ForEnrolment, invitation.Token, req)
}

func (t *Tokens) issueVoucher(
	ctx context.Context, by Caller, purpose api.Purpose, secret string, req api.InviteRequest,
) error {
	user := policy.Fold(req.User)
	if err := t.People.CheckUser(user); err != nil {
		return err
	}
	if req.TTL <= 0 || req.TTL > maxInvitation {
		return refusal.Invalid.Errorf("a one-time token or link lasts more than nothing and at most %s", maxInvitation)
	}
	voucher := store.Voucher{Purpose: purpose, User: user, Expires: t.Now().Add(req.TTL), NoExpiry: req.NoExpiry}
	return t.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.AddVoucher(secret, voucher); err != nil {
			return err
		}
		return auditVoucher(tx, voucher, by)
	})
}

func auditVoucher(tx *store.Tx, voucher store.Voucher, by Caller) error {
	note := "to " + string(voucher.Purpose)
	if voucher.NoExpiry {
		note += " with no expiry"
	}
	return tx.Audit(api.Entry{Event: api.EventInvite, User: voucher.User, By: by.String(), Note: note})
}

// CreateLink puts the secret in the fragment, which reaches no log and which a link preview does not use up.
func (t *Tokens) CreateLink(ctx context.Context, c Caller, req api.InviteRequest) (api.Link, error) {
	req.User = cmp.Or(policy.Fold(req.User), c.User)
	if !c.Admin && req.User != c.User {
		return api.Link{}, refusal.Denied.Errorf("%s holds no role with `admin`, and so can make a link only for "+
			"themselves", c)
	}
	secret := "ggl_" + rand.Text()
	url := t.URL + api.ConsolePath + "sign-in#" + secret
	link := api.Link{URL: url, User: req.User, Expires: t.Now().Add(req.TTL).UTC()}
	return link, t.issueVoucher(ctx, c, api.ForSignIn, secret, req)
}

// Login exchanges a link's secret, or a confirmed one, for a token.
func (t *Tokens) Login(ctx context.Context, _ jsonhttp.None, req api.LoginRequest) (api.Token, error) {
	token := api.Token{Kind: api.StoredLogin, Name: shortName(req.Name)}
	token.Expires = t.Now().Add(storedLoginLifetime).UTC()
	switch {
	case req.Purpose == api.ForApprovingLogin, req.Purpose == api.ForSignIn && req.Approve:
		token.Kind, token.Expires = api.Personal, t.Now().Add(sessionInPerson).UTC()
	case req.Purpose != api.ForLogin && req.Purpose != api.ForSignIn:
		return api.Token{}, refusal.Invalid.Errorf("a login takes a sign-in link or a confirmed code")
	}
	return t.redeem(ctx, req.Purpose, req.Secret, token)
}

func consoleSession(user string, now time.Time) api.Token {
	return api.Token{Kind: api.Console, Name: "browser", User: user, Expires: now.Add(sessionInPerson).UTC()}
}

// SignInByLink opens a browser's session for a link's secret.
func (t *Tokens) SignInByLink(ctx context.Context, secret string) (api.Token, error) {
	return t.redeem(ctx, api.ForSignIn, secret, consoleSession("", t.Now()))
}

func (t *Tokens) redeem(ctx context.Context, purpose api.Purpose, secret string, token api.Token) (api.Token, error) {
	if err := t.People.Sync(ctx); err != nil {
		return api.Token{}, err
	}
	err := t.Store.Redeem(ctx, purpose, secret, func(tx *store.Tx, voucher store.Voucher) (err error) {
		token.User = voucher.User
		token, err = signIn(tx, token, t.People.InForce(), t.Now())
		return err
	})
	if errors.Is(err, store.ErrNotFound) {
		const wrong = "the sign-in link is wrong, used or expired; ask an admin to run `gitgrantctl link USER`"
		err = refusal.Denied.Errorf(wrong).With(api.CodeNoVoucher)
	}
	return token, err
}

// Logout revokes the caller's own token.
func (t *Tokens) Logout(ctx context.Context, c Caller, _ jsonhttp.None) (api.Token, error) {
	return t.Revoke(ctx, c, c.ID)
}

var codeShape = regexp.MustCompile(fmt.Sprintf(`^[A-Z2-7]{%d}$`, api.CodeLength))

// Confirm lets the program that showed a code enrol or log in as the caller.
// noExpiry is the caller's word that agents cannot read the key that will be enrolled.
func (t *Tokens) Confirm(ctx context.Context, c Caller, purpose api.Purpose, typed string, noExpiry bool) error {
	// A code has no 0, 1 or 8, so those can only be misread letters.
	cleaner := strings.NewReplacer("-", "", " ", "", "0", "O", "1", "I", "8", "B")
	confirmable := []api.Purpose{api.ForEnrolment, api.ForLogin, api.ForApprovingLogin}
	code := cleaner.Replace(strings.ToUpper(strings.TrimSpace(typed)))
	switch {
	case !c.inPerson() || !slices.Contains(confirmable, purpose):
		return refusal.Denied.Errorf("there is nothing of that kind for %s to confirm", c)
	case !codeShape.MatchString(code):
		return refusal.Invalid.Errorf("a code has %d letters and digits; type it as your terminal shows it",
			api.CodeLength)
	}
	expires := t.Now().Add(confirmationLifetime)
	voucher := store.Voucher{Purpose: purpose, User: c.User, Expires: expires, NoExpiry: noExpiry}
	return t.Store.Write(ctx, func(tx *store.Tx) error {
		if err := tx.AddConfirmation(code, voucher); err != nil {
			return err
		}
		return auditVoucher(tx, voucher, c)
	})
}
