package store

import (
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/forge"
	"github.com/gitgrant/gitgrant/internal/contract/grant"
	"github.com/gitgrant/gitgrant/internal/git/gitwire"
	"github.com/gitgrant/gitgrant/internal/support/reponame"
)

// storedEntry is the text that the audit chain hashes.
type storedEntry struct {
	ID       string        `json:"id,omitempty"`
	Time     time.Time     `json:"time,omitzero"`
	Event    api.Event     `json:"event"`
	User     string        `json:"user,omitempty"`
	Machine  string        `json:"machine,omitempty"`
	Harness  string        `json:"harness,omitempty"`
	Upstream string        `json:"upstream,omitempty"`
	Repo     reponame.Name `json:"repo,omitempty"`
	RepoID   string        `json:"repo_id,omitempty"`
	Op       grant.Op      `json:"op,omitempty"`
	Tool     forge.Tool    `json:"tool,omitempty"`
	Text     string        `json:"text,omitempty"`
	Role     string        `json:"role,omitempty"`
	storedRuling
	Updates  []storedUpdateEntry `json:"updates,omitempty"`
	Grant    *storedGrant        `json:"grant,omitempty"`
	Request  string              `json:"request,omitempty"`
	By       string              `json:"by,omitempty"`
	Note     string              `json:"note,omitempty"`
	Decision string              `json:"decision,omitempty"`
	Merge    *storedMerge        `json:"merge,omitempty"`
}

func storeEntry(v api.Entry) storedEntry {
	return storedEntry{
		ID: v.ID, Time: v.Time, Event: v.Event, User: v.User, Machine: v.Machine, Harness: v.Harness,
		Upstream: v.Upstream, Repo: v.Repo, RepoID: v.RepoID, Op: v.Op, Tool: v.Tool, Text: v.Text, Role: v.Role,
		storedRuling: storeRuling(v.Ruling), Updates: convert(v.Updates, storeUpdateEntry),
		Grant: (*storedGrant)(v.Grant), Request: v.Request, By: v.By, Note: v.Note, Decision: v.Decision,
		Merge: convertOptional(v.Merge, storeMerge),
	}
}

func (s storedEntry) load() api.Entry {
	return api.Entry{
		ID: s.ID, Time: s.Time, Event: s.Event, User: s.User, Machine: s.Machine, Harness: s.Harness,
		Upstream: s.Upstream, Repo: s.Repo, RepoID: s.RepoID, Op: s.Op, Tool: s.Tool, Text: s.Text, Role: s.Role,
		Ruling: s.storedRuling.load(), Updates: convert(s.Updates, storedUpdateEntry.load),
		Grant: (*api.GrantEntry)(s.Grant), Request: s.Request, By: s.By, Note: s.Note, Decision: s.Decision,
		Merge: convertOptional(s.Merge, storedMerge.load),
	}
}

type storedGrant struct {
	ID       string    `json:"id"`
	Audience string    `json:"audience"`
	Expires  time.Time `json:"expires"`
}

type storedMerge struct {
	storedUpdate
	Title  string            `json:"title,omitempty"`
	Result storedMergeResult `json:"result"`
}

func storeMerge(v forge.MergePlan) storedMerge {
	return storedMerge{
		storedUpdate: storedUpdate(v.Update), Title: v.Title, Result: storedMergeResult(v.Result),
	}
}

func (s storedMerge) load() forge.MergePlan {
	return forge.MergePlan{
		Update: gitwire.Update(s.storedUpdate), Title: s.Title, Result: forge.MergeResult(s.Result),
	}
}

type storedMergeResult struct {
	Source  string `json:"source"`
	Patch   string `json:"patch"`
	Commits int    `json:"commits"`
}
