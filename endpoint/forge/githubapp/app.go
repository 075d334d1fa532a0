// Package githubapp is the upstream credential of a GitHub App.
package githubapp

import (
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/go-github/v93/github"

	"github.com/gitgrant/gitgrant/endpoint/upstream"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

const pageSize = 100

// App is an upstream.Credential.
type App struct {
	ClientID string
	Key      *rsa.PrivateKey
	API      string   // without a final slash
	Accounts []string // where set, installations on other accounts are ignored
	HTTP     *http.Client

	skew          atomic.Int64 // GitHub's clock less ours
	limits        sync.Map     // installation id, or 0 for the App → *upstream.RateLimit
	installations sync.Map     // lower-case account → *github.Installation
	owners        sync.Map     // account → struct{}, also where the installation is suspended
	tokens        upstream.TokenCache
}

// client acts as the App, or as one installation with leave to read names and properties.
func (a *App) client(installation *github.Installation) (*github.Client, error) {
	permissions := &github.InstallationPermissions{Metadata: new("read")}
	if readsProperties(installation) {
		permissions.OrganizationCustomProperties = new("read")
	}
	api, err := a.api(installation, &github.InstallationTokenOptions{Permissions: permissions})
	if err != nil {
		return nil, err
	}
	return NewClient(api)
}

// Narrow implements upstream.APICredential.
func (a *App) Narrow(owner string, ids []int64, permissions upstream.Permissions) (upstream.API, error) {
	installation, ok := a.installations.Load(strings.ToLower(owner))
	if !ok {
		return upstream.API{}, upstream.Failure("the App is not installed on %s; ask an admin", owner)
	}
	level := func(l upstream.Level) *string {
		if l == "" {
			return nil
		}
		return new(string(l))
	}
	return a.api(installation.(*github.Installation), &github.InstallationTokenOptions{
		RepositoryIDs: ids,
		Permissions: &github.InstallationPermissions{
			Metadata:     level(permissions.Metadata),
			Contents:     level(permissions.Contents),
			Issues:       level(permissions.Issues),
			PullRequests: level(permissions.PullRequests),
			Workflows:    level(permissions.Workflows),
		},
	})
}

func (a *App) api(installation *github.Installation, options *github.InstallationTokenOptions) (upstream.API, error) {
	encoded, err := json.Marshal(options)
	if err != nil {
		return upstream.API{}, err
	}
	scope := fmt.Sprint(installation.GetID(), string(encoded))
	t := &transport{app: a, installation: installation, options: options, scope: scope}
	return upstream.API{URL: a.API, Transport: t}, nil
}

// NewClient returns a typed client that calls through the transport.
func NewClient(api upstream.API) (*github.Client, error) {
	base := api.URL + "/"
	return github.NewClient(github.WithTransport(api.Transport), github.WithURLs(&base, &base),
		github.WithUserAgent("gitgrant/"+version.Build), github.WithDisableRateLimitCheck())
}

// List implements upstream.Credential.
func (a *App) List(ctx context.Context) ([]upstream.Repo, error) {
	client, err := a.client(nil)
	if err != nil {
		return nil, err
	}
	var repos []upstream.Repo
	for installation, err := range client.Apps.ListInstallationsIter(ctx, &github.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return nil, Explain("list the App's installations", err)
		}
		account := installation.GetAccount().GetLogin()
		wanted := len(a.Accounts) == 0 ||
			slices.ContainsFunc(a.Accounts, func(name string) bool { return strings.EqualFold(name, account) })
		if !wanted || installation.GetTargetType() == "Enterprise" {
			continue
		}
		a.owners.Store(account, struct{}{})
		if installation.SuspendedAt != nil {
			continue
		}
		a.installations.Store(strings.ToLower(account), installation)
		listed, err := a.listInstallation(ctx, installation)
		if err != nil {
			return nil, Explain("list the repositories of "+account, err)
		}
		repos = append(repos, listed...)
	}
	return repos, nil
}

// Owners implements upstream.Credential.
func (a *App) Owners() []string {
	owners := slices.Clone(a.Accounts)
	for account := range a.owners.Range {
		owners = append(owners, account.(string))
	}
	slices.Sort(owners)
	return owners
}

func (a *App) listInstallation(ctx context.Context, installation *github.Installation) ([]upstream.Repo, error) {
	client, err := a.client(installation)
	if err != nil {
		return nil, err
	}
	var properties map[int64][]review.Property
	if readsProperties(installation) {
		properties, err = listProperties(ctx, client, installation.GetAccount().GetLogin())
		if err != nil {
			return nil, err
		}
	}
	var repos []upstream.Repo
	for repo, err := range client.Apps.ListReposIter(ctx, &github.ListOptions{PerPage: pageSize}) {
		if err != nil {
			return nil, err
		}
		if name, err := reponame.Parse(repo.GetFullName()); err == nil {
			repos = append(repos, upstream.Repo{
				Repo: review.Repo{
					ID: strconv.FormatInt(repo.GetID(), 10), Name: name,
					Properties: properties[repo.GetID()], Workflows: workflowAccess(installation),
				},
				Installation: installation.GetID(),
			})
		}
	}
	return repos, nil
}

func workflowAccess(installation *github.Installation) review.WorkflowAccess {
	if installation.GetPermissions().GetWorkflows() == "write" {
		return review.WorkflowsGranted
	}
	return review.WorkflowsLacking
}

func readsProperties(installation *github.Installation) bool {
	return installation.GetTargetType() == "Organization" &&
		installation.GetPermissions().GetOrganizationCustomProperties() != ""
}

// listProperties leaves out those that a repository's own admins can edit, since they could give themselves roles.
func listProperties(ctx context.Context, client *github.Client, org string) (map[int64][]review.Property, error) {
	schema, _, err := client.Organizations.GetAllCustomProperties(ctx, org)
	if err != nil {
		return nil, err
	}
	trusted := map[string]bool{}
	for _, property := range schema {
		if property.GetValuesEditableBy() == "org_actors" {
			trusted[property.GetPropertyName()] = true
		}
	}
	properties := map[int64][]review.Property{}
	if len(trusted) == 0 {
		return properties, nil
	}
	options := &github.ListCustomPropertyValuesOptions{ListOptions: github.ListOptions{PerPage: pageSize}}
	for repo, err := range client.Organizations.ListCustomPropertyValuesIter(ctx, org, options) {
		if err != nil {
			return nil, err
		}
		for _, property := range repo.Properties {
			values, _ := property.Value.([]string)
			if single, ok := property.Value.(string); ok {
				values = []string{single}
			}
			for _, value := range values {
				if trusted[property.PropertyName] {
					properties[repo.RepositoryID] = append(properties[repo.RepositoryID],
						review.Property{Name: property.PropertyName, Value: value})
				}
			}
		}
	}
	return properties, nil
}

// Renamed implements upstream.Credential. The API redirects a former name to the repository.
func (a *App) Renamed(ctx context.Context, name reponame.Name) (string, error) {
	owner, short, _ := strings.Cut(name.Key(), "/")
	installation, ok := a.installations.Load(owner)
	if !ok {
		return "", nil
	}
	client, err := a.client(installation.(*github.Installation))
	if err != nil {
		return "", err
	}
	repo, _, err := client.Repositories.Get(ctx, owner, short)
	if err != nil {
		return "", err
	}
	return strconv.FormatInt(repo.GetID(), 10), nil
}

// Mint implements upstream.Credential.
func (a *App) Mint(ctx context.Context, repo upstream.Repo, access upstream.Access) (upstream.Token, error) {
	id, err := strconv.ParseInt(repo.ID, 10, 64)
	if err != nil {
		return upstream.Token{}, err
	}
	permissions := &github.InstallationPermissions{Contents: new("read")}
	if access >= upstream.Write {
		permissions.Contents = new("write")
	}
	if access == upstream.WriteWorkflows {
		permissions.Workflows = new("write")
	}
	token, err := a.mint(ctx, repo.Installation,
		&github.InstallationTokenOptions{RepositoryIDs: []int64{id}, Permissions: permissions})
	if err != nil {
		return token, Explain("get a token for "+string(repo.Name), err)
	}
	return token, nil
}

func (a *App) mint(
	ctx context.Context, installation int64, options *github.InstallationTokenOptions,
) (upstream.Token, error) {
	client, err := a.client(nil)
	if err != nil {
		return upstream.Token{}, err
	}
	minted, _, err := client.Apps.CreateInstallationToken(ctx, installation, options)
	if err != nil {
		return upstream.Token{}, err
	}
	expires := minted.GetExpiresAt().Add(-time.Duration(a.skew.Load()))
	return upstream.Token{User: "x-access-token", Secret: minted.GetToken(), Minted: time.Now(), Expires: expires}, nil
}

// Explain words a failed call for the agent.
func Explain(task string, err error) error {
	if worded, ok := refusal.As(err); ok {
		return worded
	}
	if answer, ok := errors.AsType[*github.ErrorResponse](err); ok {
		err = fmt.Errorf("%d %s", answer.Response.StatusCode, answer.Message)
	}
	return upstream.Failure("the gateway cannot %s at GitHub (%v); "+
		"try again, or ask its operator to check the App", task, err)
}
