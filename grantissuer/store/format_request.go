package store

import (
	"database/sql"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// storedRequest is the body of a request or of a notice. Only a notice has Differs.
type storedRequest struct {
	ID       string              `json:"id"`
	State    api.State           `json:"state"`
	Op       grant.Op            `json:"op"`
	User     string              `json:"user"`
	Machine  string              `json:"machine"`
	Host     string              `json:"machine_name"`
	Harness  string              `json:"harness,omitempty"`
	Upstream string              `json:"upstream"`
	Repo     reponame.Name       `json:"repo"`
	RepoID   string              `json:"repo_id"`
	Updates  []storedUpdateEntry `json:"updates,omitempty"`
	Tool     forge.Tool          `json:"tool,omitempty"`
	Text     string              `json:"text,omitempty"`
	Needs    []storedNeed        `json:"needs"`
	Message  string              `json:"message,omitempty"`
	Votes    []storedVote        `json:"votes,omitempty"`
	Created  time.Time           `json:"created"`
	Expires  time.Time           `json:"expires"`
	ValidFor time.Duration       `json:"valid_for"`
	Differs  string              `json:"differs,omitempty"`
}

func storeRequest(v api.Request) storedRequest {
	return storedRequest{
		ID: v.ID, State: v.State, Op: v.Op, User: v.User, Machine: v.Machine, Host: v.Host, Harness: v.Harness,
		Upstream: v.Upstream, Repo: v.Repo, RepoID: v.RepoID, Updates: convert(v.Updates, storeUpdateEntry),
		Tool: v.Tool, Text: v.Text, Needs: convert(v.Needs, storeNeed), Message: v.Message,
		Votes: convert(v.Votes, storeVote), Created: v.Created, Expires: v.Expires, ValidFor: v.ValidFor,
		Differs: v.Differs,
	}
}

func (s storedRequest) load() api.Request {
	return api.Request{
		ID: s.ID, State: s.State, Op: s.Op, User: s.User, Machine: s.Machine, Host: s.Host, Harness: s.Harness,
		Upstream: s.Upstream, Repo: s.Repo, RepoID: s.RepoID, Updates: convert(s.Updates, storedUpdateEntry.load),
		Tool: s.Tool, Text: s.Text, Needs: convert(s.Needs, storedNeed.load), Message: s.Message,
		Votes: convert(s.Votes, storedVote.load), Created: s.Created, Expires: s.Expires, ValidFor: s.ValidFor,
		Differs: s.Differs,
	}
}

func scanRequest(rows *sql.Rows) (api.Request, error) {
	stored, err := scanJSON[storedRequest](rows)
	return stored.load(), err
}

type storedNeed struct {
	Rule      string   `json:"rule"`
	Approvers []string `json:"approvers"`
	Count     int      `json:"count"`
}

func storeNeed(v api.Need) storedNeed { return storedNeed(v) }

func (s storedNeed) load() api.Need { return api.Need(s) }

type storedVote struct {
	User    string    `json:"user"`
	Approve bool      `json:"approve"`
	Comment string    `json:"comment,omitempty"`
	Time    time.Time `json:"time"`
}

func storeVote(v api.Vote) storedVote { return storedVote(v) }

func (s storedVote) load() api.Vote { return api.Vote(s) }
