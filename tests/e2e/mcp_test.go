package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/gitgrant/gitgrant/tests/stack"
	"github.com/gitgrant/gitgrant/tests/standin"
)

// mcpClient is connected to one MCP server. A call of no tool lists the tools.
type mcpClient struct {
	t       testing.TB
	ask     func(tool, args string) mcpAnswer
	answers chan mcpAnswer
}

type mcpAnswer struct {
	Failed bool
	Text   string
}

func newMCPClient(t testing.TB, ask func(tool, args string) mcpAnswer) mcpClient {
	return mcpClient{t: t, ask: ask, answers: make(chan mcpAnswer, 1)}
}

// mcp connects the Go SDK's client to a program with its arguments, or to a URL with its token.
func (w *world) mcp(env stack.Env, target ...string) mcpClient {
	var transport mcp.Transport
	if strings.HasPrefix(target[0], "http:") {
		client := &http.Client{Transport: bearerTransport(target[1])}
		transport = &mcp.StreamableClientTransport{Endpoint: target[0], HTTPClient: client, MaxRetries: -1}
	} else {
		cmd := env.Command(context.Background(), w.Dir, target[0], target[1:]...)
		cmd.Stderr = w.t.Output()
		transport = &mcp.CommandTransport{Command: cmd}
	}
	ctx := w.t.Context()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "go-sdk", Version: "1.0"}, nil).Connect(ctx, transport, nil)
	must(w.t, err)
	w.t.Cleanup(func() { _ = session.Close() })
	return newMCPClient(w.t, func(tool, args string) mcpAnswer {
		if tool == "" {
			return listMCPTools(ctx, session)
		}
		return callMCPTool(ctx, session, tool, args)
	})
}

type bearerTransport string

func (token bearerTransport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(req)
}

func listMCPTools(ctx context.Context, session *mcp.ClientSession) mcpAnswer {
	listed, err := session.ListTools(ctx, nil)
	if err != nil {
		return mcpAnswer{Failed: true, Text: err.Error()}
	}
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	slices.Sort(names)
	return mcpAnswer{Text: strings.Join(names, " ")}
}

func callMCPTool(ctx context.Context, session *mcp.ClientSession, tool, args string) mcpAnswer {
	result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage("{" + args + "}")})
	if err != nil {
		return mcpAnswer{Failed: true, Text: err.Error()}
	}
	answer := mcpAnswer{Failed: result.IsError}
	for _, content := range result.Content {
		if part, ok := content.(*mcp.TextContent); ok {
			answer.Text += part.Text
		}
	}
	return answer
}

// typeScriptMCP is mcp with the TypeScript SDK's client, which most harnesses use.
func (w *world) typeScriptMCP(env stack.Env, target ...string) mcpClient {
	need(w.t, "node")
	if _, err := os.Stat("../mcpclient/node_modules"); err != nil {
		w.t.Skip("the TypeScript MCP SDK is not installed: run npm install in tests/mcpclient")
	}
	cmd := env.Command(context.Background(), "../mcpclient", "node", append([]string{"client.mjs"}, target...)...)
	cmd.Stderr = w.t.Output()
	in, err := cmd.StdinPipe()
	must(w.t, err)
	out, err := cmd.StdoutPipe()
	must(w.t, err)
	must(w.t, cmd.Start())
	w.t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	answers := json.NewDecoder(out)
	return newMCPClient(w.t, func(tool, args string) (answer mcpAnswer) {
		fmt.Fprintf(in, `{"name":%q,"arguments":{%s}}`+"\n", tool, args)
		if err := answers.Decode(&answer); err != nil {
			return mcpAnswer{Failed: true, Text: err.Error()}
		}
		return answer
	})
}

// send takes the arguments as the inside of a JSON object. It does not wait for the answer.
func (c mcpClient) send(tool, args string) {
	go func() { c.answers <- c.ask(tool, args) }()
}

func (c mcpClient) answer(fails bool, want string) string {
	c.t.Helper()
	answer := receive(c.t, "the tool's answer", c.answers)
	contains(c.t, answer.Text, want)
	equal(c.t, "failure of "+answer.Text, answer.Failed, fails)
	lacks(c.t, answer.Text, standin.TokenMarker)
	return answer.Text
}

func (c mcpClient) call(tool, args, want string) string {
	c.t.Helper()
	c.send(tool, args)
	return c.answer(false, want)
}

func (c mcpClient) refused(tool, args, want string) {
	c.t.Helper()
	c.send(tool, args)
	c.answer(true, want)
}

func TestTypeScriptClientUsesTheTools(t *testing.T) {
	w := newWorld(t, nil)
	tools := w.typeScriptMCP(w.Agent, "gitgrant", "mcp")
	tools.call("", "", "pr_merge")
	tools.call("repo_get", inPayAPI, `"default_branch":"main"`)
	tools.refused("file_get", `"repo":"acme/payroll"`, "no role of ada covers")

	clone := w.clone(payAPI)
	clone.commit("a.txt", "a")
	clone.git("push", "origin", "HEAD:agent/x")
	tools.call("pr_create", inPayAPI+`,"head":"agent/x","title":"Add a"`, `"number":1`)
	tools.send("pr_merge", firstPull)
	equal(t, "harness", w.request().Harness, "typescript-sdk/1.0")
	w.approve()
	tools.answer(false, `"merged":true`)
}

func TestTypeScriptClientUsesTheBroker(t *testing.T) {
	b := newBrokered(t)
	b.mcpClient = b.typeScriptMCP(b.Base, b.url, b.token)
	b.call("", "", "git_commit")
	b.write("a.txt", "a")
	b.call("git_add", `"paths":["a.txt"]`, "A  a.txt")
	b.refused("git_push", `"branch":"--force"`, "is not a branch name")
}
