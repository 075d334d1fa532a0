package notify

import (
	"encoding/json"
	"time"

	"github.com/gitgrant/gitgrant/internal/contract/api"
)

const maxWebhookUpdates = 100

// webhookBody is what other programs read. It has types of its own, so that a field which the API gains leaves the
// gateway only if it is added here. A diff, a command and a tool's arguments are content, and have no place in it.
type webhookBody struct {
	Type      string         `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	Data      webhookRequest `json:"data"`
}

type webhookRequest struct {
	ID          string          `json:"id"`
	State       string          `json:"state"`
	Op          string          `json:"op"`
	User        string          `json:"user"`
	Machine     string          `json:"machine"`
	MachineName string          `json:"machine_name"`
	Harness     string          `json:"harness,omitempty"`
	Upstream    string          `json:"upstream"`
	Repo        string          `json:"repo"`
	RepoID      string          `json:"repo_id"`
	Updates     []webhookUpdate `json:"updates,omitempty"`
	Tool        string          `json:"tool,omitempty"`
	Needs       []webhookNeed   `json:"needs"`
	Message     string          `json:"message,omitempty"`
	Votes       []webhookVote   `json:"votes,omitempty"`
	Created     time.Time       `json:"created"`
	Expires     time.Time       `json:"expires"`
	ValidFor    time.Duration   `json:"valid_for"`
	Differs     string          `json:"differs,omitempty"`
	URL         string          `json:"url"`
}

type webhookUpdate struct {
	Ref     string          `json:"ref"`
	Old     string          `json:"old"`
	New     string          `json:"new"`
	Change  string          `json:"change,omitempty"`
	Effect  string          `json:"effect,omitempty"`
	Rules   []string        `json:"rules,omitempty"`
	Reason  string          `json:"reason,omitempty"`
	Reports []webhookReport `json:"reports,omitempty"`
	Result  string          `json:"result,omitempty"`
}

type webhookReport struct {
	Rule   string `json:"rule"`
	Effect string `json:"effect"`
}

type webhookNeed struct {
	Rule      string   `json:"rule"`
	Approvers []string `json:"approvers"`
	Count     int      `json:"count"`
}

type webhookVote struct {
	User    string    `json:"user"`
	Approve bool      `json:"approve"`
	Comment string    `json:"comment,omitempty"`
	Time    time.Time `json:"time"`
}

func (m Message) webhook() ([]byte, error) {
	r := m.Request
	event := "request.ended"
	switch {
	case r.Differs != "":
		event = "merge.differs"
	case r.State == api.Open:
		event = "request.opened"
	}
	data := webhookRequest{
		ID: r.ID, State: string(r.State), Op: string(r.Op), User: r.User, Machine: r.Machine, MachineName: r.Host,
		Harness: r.Harness, Upstream: r.Upstream, Repo: string(r.Repo), RepoID: r.RepoID, Tool: string(r.Tool),
		Message: r.Message, Created: r.Created, Expires: r.Expires, ValidFor: r.ValidFor, Differs: r.Differs,
		URL: m.Link,
	}
	for _, update := range r.Updates[:min(len(r.Updates), maxWebhookUpdates)] {
		data.Updates = append(data.Updates, updateForWebhook(update))
	}
	for _, need := range r.Needs {
		data.Needs = append(data.Needs, webhookNeed(need))
	}
	for _, vote := range r.Votes {
		data.Votes = append(data.Votes, webhookVote(vote))
	}
	return json.Marshal(webhookBody{Type: event, Timestamp: m.Time.UTC(), Data: data})
}

func updateForWebhook(u api.UpdateEntry) webhookUpdate {
	update := webhookUpdate{
		Ref: string(u.Ref), Old: string(u.Old), New: string(u.New), Change: string(u.Change),
		Effect: string(u.Effect), Rules: u.Rules, Reason: u.Reason, Result: string(u.Result),
	}
	for _, report := range u.Reports {
		update.Reports = append(update.Reports, webhookReport{Rule: report.Rule, Effect: string(report.Effect)})
	}
	return update
}
