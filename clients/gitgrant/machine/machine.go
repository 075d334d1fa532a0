// Package machine keeps an agent machine's files: its enrolments, and the git config that routes through the gateway.
package machine

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"

	"github.com/gitgrant/gitgrant/clients/apiclient"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/route"
	"github.com/gitgrant/gitgrant/internal/support/atomicfile"
	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const format = 1

// ErrNotEnrolled means that an account has no enrolment.
var ErrNotEnrolled = local.Problemf("ask an admin for a token and run `gitgrant enroll URL`",
	"this account is not enrolled on this machine")

// Enrolment is a machine's key and where it is registered.
type Enrolment struct {
	Format  int    `json:"format"`
	Gateway string `json:"gateway"`
	User    string `json:"user"`
	Machine string `json:"machine"`
	Seed    []byte `json:"key"`
	CA      string `json:"ca,omitempty"`
	// Hosts are those that the gateway last named.
	Hosts []string `json:"hosts"`
	// Governed are the owners that it last named.
	Governed route.Table `json:"governed,omitempty"`
	// GatewayHost lets doctor look for the gateway's secrets while that is down.
	GatewayHost api.GatewayHost `json:"gateway_host,omitzero"`
}

// Load reads the enrolment in a folder.
func Load(dir string) (*Enrolment, error) {
	path := filepath.Join(dir, local.EnrolmentName)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, ErrNotEnrolled
	}
	if err != nil {
		return nil, err
	}
	e := new(Enrolment)
	switch err := json.Unmarshal(data, e); {
	case e.Format > format:
		return nil, local.Problemf("upgrade this one",
			"%s was written by a newer gitgrant", path)
	case err != nil || len(e.Seed) != ed25519.SeedSize:
		return nil, local.Problemf("ask an admin for a token and run `gitgrant enroll --replace URL`",
			"%s is damaged", path)
	}
	return e, nil
}

// Save writes the enrolment, for its owner's eyes alone.
func (e Enrolment) Save(dir string) error {
	e.Format = format
	return atomicfile.WriteJSON(filepath.Join(dir, local.EnrolmentName), e, 0o600)
}

// Learn takes in the gateway's latest word, and reports whether that is news.
func (e *Enrolment) Learn(scope api.Scope) bool {
	known := api.Scope{Governed: e.Governed, Host: e.GatewayHost}
	e.Hosts, e.Governed, e.GatewayHost = scope.Governed.Origins(), scope.Governed, scope.Host
	return !reflect.DeepEqual(known, scope)
}

// Client returns a client that proves the enrolment's key.
func (e Enrolment) Client() (*apiclient.Machine, error) {
	return apiclient.NewMachine(e.Gateway, ed25519.NewKeyFromSeed(e.Seed), []byte(e.CA))
}

// Request asks for an enrolment.
type Request struct {
	api.EnrolRequest
	Gateway string `json:"gateway"`
	CA      string `json:"ca,omitempty"`
	Replace bool   `json:"replace,omitempty"`
}

// ErrEnrolled refuses to replace an enrolment unasked.
var ErrEnrolled = errors.New("this account is already enrolled on this machine; add --replace to enrol it anew")

// Enrol makes a key in a folder and registers it. All that can fail here comes first, since the token works only once.
func Enrol(ctx context.Context, dir string, req Request) (Enrolled, error) {
	gateway, err := baseurl.ParseOrigin(req.Gateway)
	if err != nil {
		return Enrolled{}, err
	}
	old, oldErr := Load(dir)
	if !req.Replace && !errors.Is(oldErr, ErrNotEnrolled) {
		return Enrolled{}, cmp.Or(oldErr, ErrEnrolled)
	}
	if err := local.MakeFolder(dir, false); err != nil {
		return Enrolled{}, err
	}
	e := Enrolment{Gateway: gateway, CA: req.CA, Seed: make([]byte, ed25519.SeedSize)}
	rand.Read(e.Seed)
	client, err := e.Client()
	if err != nil {
		return Enrolled{}, err
	}
	if err := local.CheckWriters(dir, local.Self()); err != nil {
		return Enrolled{}, err
	}
	defer client.Close()
	registered, err := client.Register(ctx, req.EnrolRequest)
	if err != nil {
		return Enrolled{}, err
	}
	e.User, e.Machine = registered.User, registered.ID
	scope, scopeErr := apiclient.Call(ctx, client, api.GetScope, jsonhttp.None{})
	e.Learn(scope)
	if err := e.Save(dir); err != nil {
		return Enrolled{}, err
	}
	enrolled := Enrolled{Machine: registered}
	if !errors.Is(oldErr, ErrNotEnrolled) {
		enrolled.Retired, enrolled.NotRetired = retire(ctx, old, e)
	}
	return enrolled, scopeErr
}

// Folders returns the folder of each enrolment in a home.
func Folders(home local.Home) []string {
	if !home.Shared() {
		return []string{string(home)}
	}
	var dirs []string
	entries, _ := os.ReadDir(home.Path(local.AccountsName)) // only the service can read it, and only it asks
	for _, entry := range entries {
		dirs = append(dirs, home.Path(local.AccountsName, entry.Name()))
	}
	return dirs
}
