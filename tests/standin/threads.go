package standin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Thread is an issue or, with a Head, a pull request.
type Thread struct {
	mergeCommit string // the base's tip after the merge, by any method

	Title, Body, Head, Base string
	Comments                []string
	Merged                  bool
	// BeforeMerge, where set, runs when a call to merge has arrived. It can stand for someone who is just quicker.
	BeforeMerge func() `json:"-"`

	number int
}

// Threads runs use on a repository's issues and pull requests, which it may change and add to.
func (s *Server) Threads(name string, use func(*[]*Thread)) {
	owner, short, _ := strings.Cut(name, "/")
	found, _ := s.find(owner, short)
	s.threadsMu.Lock()
	defer s.threadsMu.Unlock()
	threads := s.threads[found.ID]
	use(&threads)
	for i, t := range threads {
		t.number = i + 1
	}
	s.threads[found.ID] = threads
}

func (t *Thread) state() string { return map[bool]string{true: "closed", false: "open"}[t.Merged] }

func (t *Thread) describe(host string, r repo) object {
	described := object{
		"number": t.number, "title": t.Title, "body": t.Body, "state": t.state(), "user": object{"login": "gitgrant[bot]"},
		"html_url": fmt.Sprintf("https://%s/%s/issues/%d", host, r.FullName, t.number), "repository_url": "https://" + host + APIPath + "/repos/" + r.FullName,
	}
	if t.Head != "" {
		described["pull_request"], described["head"], described["base"] = object{}, object{"ref": t.Head, "sha": r.tip(t.Head)}, object{"ref": t.Base}
	}
	if t.Merged {
		described["merged_at"], described["merge_commit_sha"] = time.Now().UTC(), t.mergeCommit
	}
	return described
}

// shows follows GitHub, which lists pull requests among the issues, but no issue among the pull requests.
func (c inRepo) shows(t *Thread) bool {
	return t.Head != "" || !strings.Contains(c.r.Pattern, "/pulls")
}

func (c inRepo) thread() *Thread {
	number, _ := strconv.Atoi(c.r.PathValue("number"))
	if threads := c.threads[c.ID]; number >= 1 && number <= len(threads) && c.shows(threads[number-1]) {
		return threads[number-1]
	}
	fail(c.w, http.StatusNotFound, "Not Found")
	return nil
}

func (c inRepo) listThreads() {
	var items []object
	for _, t := range slices.Backward(c.threads[c.ID]) {
		if state := cmp.Or(c.r.FormValue("state"), "open"); c.shows(t) && (state == "all" || state == t.state()) {
			items = append(items, t.describe(c.r.Host, c.repo))
		}
	}
	reply(c.w, http.StatusOK, page(c.w, c.r, items))
}

func (c inRepo) getThread() {
	if t := c.thread(); t != nil {
		reply(c.w, http.StatusOK, t.describe(c.r.Host, c.repo))
	}
}

func (c inRepo) invalid(cause string) {
	reply(c.w, http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": cause}}})
}

func (c inRepo) add(t *Thread) {
	t.number, c.threads[c.ID] = len(c.threads[c.ID])+1, append(c.threads[c.ID], t)
	reply(c.w, http.StatusCreated, t.describe(c.r.Host, c.repo))
}

func (c inRepo) createIssue() {
	if t := new(Thread); json.NewDecoder(c.r.Body).Decode(t) != nil || t.Title == "" {
		c.invalid("title is missing")
	} else {
		c.add(t)
	}
}

func (c inRepo) createPull() {
	switch t := new(Thread); {
	case json.NewDecoder(c.r.Body).Decode(t) != nil || t.Title == "" || c.tip(t.Head) == "" || c.tip(t.Base) == "":
		c.invalid("head or base is invalid")
	case c.token.Permissions["contents"] == "":
		c.invalid("not all refs are readable")
	case c.tip(t.Head) == c.tip(t.Base):
		c.invalid("No commits between " + t.Base + " and " + t.Head)
	default:
		c.add(t)
	}
}

func (c inRepo) listComments() {
	if t := c.thread(); t != nil {
		var items []object
		for _, body := range t.Comments {
			items = append(items, object{"body": body, "user": object{"login": "gitgrant[bot]"}})
		}
		reply(c.w, http.StatusOK, page(c.w, c.r, items))
	}
}

func (c inRepo) createComment() {
	var comment struct{ Body string }
	if t := c.thread(); t != nil && json.NewDecoder(c.r.Body).Decode(&comment) == nil {
		t.Comments = append(t.Comments, comment.Body)
		reply(c.w, http.StatusCreated, object{"body": comment.Body, "user": object{"login": "gitgrant[bot]"}})
	}
}

func (s *Server) searchIssues(w http.ResponseWriter, r *http.Request, t *token) {
	query := r.FormValue("q")
	words, repos := s.searched(query, t)
	s.threadsMu.Lock()
	defer s.threadsMu.Unlock()
	var items []object
	for _, each := range repos {
		for _, thread := range s.threads[each.ID] {
			if strings.Contains(thread.Title+thread.Body, words) && strings.Contains(query, "is:pr") == (thread.Head != "") {
				items = append(items, thread.describe(r.Host, each))
			}
		}
	}
	reply(w, http.StatusOK, object{"total_count": len(items), "items": page(w, r, items)})
}
