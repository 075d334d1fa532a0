package standin

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
)

type mergeOrder struct {
	SHA     string `json:"sha"`
	Title   string `json:"commit_title"`
	Message string `json:"commit_message"`
	Method  string `json:"merge_method"`
}

// merge guards the head, and like GitHub merges into whatever the base is by then.
func (c inRepo) merge() {
	var order mergeOrder
	t := c.thread()
	if t == nil || json.NewDecoder(c.r.Body).Decode(&order) != nil {
		return
	}
	if t.BeforeMerge != nil {
		t.BeforeMerge()
	}
	head := c.tip(t.Head)
	workflows, _ := gitIn(c.dir, "diff", "--name-only", t.Base+"..."+head, "--", ".github/workflows")
	switch {
	case order.SHA != "" && order.SHA != head:
		fail(c.w, http.StatusConflict, "Head branch was modified. Review and try the merge again.")
	case workflows != "" && c.token.Permissions["workflows"] != "write":
		fail(c.w, http.StatusForbidden,
			"refusing to allow a GitHub App to create or update workflow without `workflows` permission")
	case t.Merged || c.mergeInto(t.Base, head, order) != nil:
		fail(c.w, http.StatusMethodNotAllowed, "Pull Request is not mergeable")
	default:
		t.Merged, t.mergeCommit = true, c.tip(t.Base)
		reply(c.w, http.StatusOK, object{"merged": true, "sha": c.tip(t.Base)})
	}
}

// mergeInto uses git's everyday commands in a working tree, and so shares no code with the gateway's trial merge.
func (r repo) mergeInto(base, head string, order mergeOrder) error {
	work, err := os.MkdirTemp("", "standin-merge-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	message := strings.TrimSpace(order.Title + "\n\n" + order.Message)
	steps := [][]string{{"clone", "--quiet", "--shared", "--branch", base, r.dir, "."}}
	switch order.Method {
	case "squash":
		steps = append(steps, []string{"merge", "--squash", head}, []string{"commit", "--allow-empty", "-m", message})
	case "rebase": // GitHub always makes new commits, and drops those that were empty
		steps = append(steps, []string{"rebase", "--force-rebase", "--no-keep-empty", base, head})
	default:
		steps = append(steps, []string{"merge", "--no-ff", "-m", message, head})
	}
	for _, args := range append(steps, []string{"-C", r.dir, "fetch", work, "HEAD:" + base}) {
		if _, err := gitIn(work, args...); err != nil {
			return err
		}
	}
	return nil
}
