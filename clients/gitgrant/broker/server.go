package broker

import (
	"cmp"
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gitgrant/gitgrant/clients/gitgrant/background"
	"github.com/gitgrant/gitgrant/clients/gitgrant/broker/project"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/version"
)

// callTimeout leaves room for a push that is held.
const callTimeout = 15 * time.Minute

type (
	noArgs   struct{}
	diffArgs struct {
		Staged bool     `json:"staged,omitempty" jsonschema:"show what is staged, in place of what is not"`
		Paths  []string `json:"paths,omitempty" jsonschema:"only these, from the project's root"`
	}
	logArgs struct {
		Ref   string   `json:"ref,omitempty" jsonschema:"the branch, tag or commit to start from"`
		Count int      `json:"count,omitempty" jsonschema:"how many, by default 20"`
		Skip  int      `json:"skip,omitempty" jsonschema:"how many to pass over first"`
		Paths []string `json:"paths,omitempty" jsonschema:"only commits that change these"`
	}
	addArgs struct {
		Paths []string `json:"paths" jsonschema:"files or folders from the project's root; . for all"`
	}
	commitArgs struct {
		Message string `json:"message" jsonschema:"the commit message"`
	}
	branchArgs struct {
		Name string `json:"name,omitempty" jsonschema:"a branch to create"`
		From string `json:"from,omitempty" jsonschema:"where it starts, by default HEAD"`
	}
	switchArgs struct {
		Branch string `json:"branch" jsonschema:"the branch to switch to"`
		Create bool   `json:"create,omitempty" jsonschema:"create it at HEAD first"`
	}
	fetchArgs struct {
		Remote string `json:"remote,omitempty" jsonschema:"a remote's name, by default origin"`
	}
	pushArgs struct {
		Remote string `json:"remote,omitempty" jsonschema:"a remote's name, by default origin"`
		Branch string `json:"branch,omitempty" jsonschema:"the branch, by default the current one"`
	}
)

type session = *project.Session

// server holds the tools. Calls take turns, as git's commands in one work tree must.
type server struct {
	*mcp.Server
	project *project.Project
	turn    chan struct{}
}

func add[In any](s server, name, description string, readOnly bool, run func(session, In) (string, error)) {
	tool := &mcp.Tool{Name: name, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly, DestructiveHint: new(false)}}
	mcp.AddTool(s.Server, tool, func(ctx context.Context, _ *mcp.CallToolRequest, in In) (*mcp.CallToolResult, any, error) {
		if !readOnly && name != "git_push" { // which may be held for minutes, and changes neither index nor work tree
			select {
			case s.turn <- struct{}{}:
				defer func() { <-s.turn }()
			case <-ctx.Done():
				return nil, nil, ctx.Err()
			}
			ctx = context.WithoutCancel(ctx) // so that a caller who leaves does not leave the work tree half changed
		}
		ctx, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		out, err := s.project.With(ctx, func(at session) (string, error) { return run(at, in) })
		if err != nil {
			return nil, nil, err
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: strings.ToValidUTF8(cmp.Or(out, "(nothing)"), "\ufffd")}}}, nil, nil
	})
}

func (b *Broker) handler() http.Handler {
	s := server{mcp.NewServer(&mcp.Implementation{Name: "gitgrant-broker-" + b.Name, Version: version.Build}, nil), b.Project, make(chan struct{}, 1)}
	add(s, "git_status", "Show the branch and the changed files.", true, func(at session, _ noArgs) (string, error) { return at.Status() })
	add(s, "git_diff", "Show changes.", true, func(at session, a diffArgs) (string, error) { return at.Diff(a.Staged, a.Paths) })
	add(s, "git_log", "List commits, newest first.", true, func(at session, a logArgs) (string, error) { return at.Log(a.Ref, a.Count, a.Skip, a.Paths) })
	add(s, "git_add", "Stage changes, deletions included.", false, func(at session, a addArgs) (string, error) { return at.Add(a.Paths) })
	add(s, "git_commit", "Commit what is staged, as the person and with their signature and hooks.", false, func(at session, a commitArgs) (string, error) { return at.Commit(a.Message) })
	add(s, "git_branch", "List branches, or create one.", false, func(at session, a branchArgs) (string, error) { return at.Branch(a.Name, a.From) })
	add(s, "git_switch", "Switch to a branch.", false, func(at session, a switchArgs) (string, error) { return at.Switch(a.Branch, a.Create) })
	add(s, "git_fetch", "Fetch a remote's branches.", false, func(at session, a fetchArgs) (string, error) { return at.Fetch(a.Remote) })
	add(s, "git_push", "Push a branch, never by force. It may wait for a person's approval.", false, func(at session, a pushArgs) (string, error) { return at.Push(a.Remote, a.Branch) })

	// A container reaches the host's loopback under another name, so the token and Origin guard it in place of Host.
	transport := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, &mcp.StreamableHTTPOptions{
		Stateless: true, DisableLocalhostProtection: true, PropagateRequestCancellation: true,
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch origin := r.Header.Get("Origin"); {
		case origin != "" && origin != "http://"+b.address():
			http.Error(w, "web pages may not call the broker", http.StatusForbidden)
		case subtle.ConstantTimeCompare([]byte(jsonhttp.BearerOf(r)), []byte(b.Token)) != 1:
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, "the broker needs its bearer token", http.StatusUnauthorized)
		default:
			transport.ServeHTTP(w, r)
		}
	})
}

// Serve answers until ctx ends, and lets the calls under way finish.
func (b *Broker) Serve(ctx context.Context) error {
	unlock, err := background.Lock(b.job().LockFile)
	if err != nil {
		return fmt.Errorf("the broker %s: %w", b.Name, err)
	}
	defer unlock()
	server, failed := &http.Server{Addr: b.address(), Handler: b.handler(), ReadHeaderTimeout: time.Minute}, make(chan error, 1)
	go func() { failed <- server.ListenAndServe() }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ending, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return server.Shutdown(ending)
}
