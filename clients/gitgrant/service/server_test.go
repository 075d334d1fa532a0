package service

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/api"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/contract/review"
	"github.com/gitgrant/gitgrant/internal/git/pktline"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func listen(t *testing.T) (local.Home, net.Listener) {
	home := local.Home(t.TempDir())
	t.Setenv(local.EnvHome, string(home))
	listener, err := local.Listen(home)
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	return home, listener
}

// start runs a service on a real socket, and takes each caller for the account that identify names.
func start(t *testing.T, identify func(net.Conn) (string, error)) local.Home {
	home, listener := listen(t)
	s := &service{home: home, log: slog.New(slog.DiscardHandler), ctx: t.Context(), accounts: map[string]*account{}}
	ended := make(chan error)
	go func() { ended <- s.serve(peerListener{Listener: listener, identify: identify}) }()
	t.Cleanup(func() {
		must(t, <-ended)
		s.running.Wait()
	})
	return home
}

// enrolWith enrols a folder at a gateway that answers each route as its function does.
func enrolWith(t *testing.T, dir, user string, routes map[string]func(*http.Request) string) {
	gateway := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(jsonhttp.ProtocolHeader, strconv.Itoa(jsonhttp.Protocol))
		answer := "{}"
		if route := routes[r.URL.Path]; route != nil {
			answer = route(r)
		}
		fmt.Fprint(w, answer)
	}))
	t.Cleanup(gateway.Close)
	must(t, os.MkdirAll(dir, 0o700))
	enrolment := machine.Enrolment{Gateway: gateway.URL, User: user, Machine: "m", Seed: make([]byte, ed25519.SeedSize)}
	must(t, enrolment.Save(dir))
}

func TestThePeerPicksTheEnrolment(t *testing.T) {
	peers := make(chan string, 1)
	home := start(t, func(net.Conn) (string, error) { return <-peers, nil })
	peers <- "other"
	_, err := local.Ping.Do(t.Context(), "", local.None{})
	wantError(t, err, "belongs to another account")

	enrolWith(t, home.Path(local.AccountsName, "1"), "ada", nil)
	enrolWith(t, home.Path(local.AccountsName, "2"), "grace", nil)
	for peer, user := range map[string]string{"1": "ada", "2": "grace", "3": ""} {
		peers <- peer
		status, err := GetStatus.Do(t.Context(), "", local.None{})
		must(t, err)
		if status.User != user {
			t.Errorf("account %s is served as %q, want %q", peer, status.User, user)
		}
	}
}

func TestAnUnknownPeerIsRefused(t *testing.T) {
	start(t, func(net.Conn) (string, error) { return local.Self(), errors.New("no credentials") })
	_, err := local.Ping.Do(t.Context(), "", local.None{})
	wantError(t, err, "learn the caller's account")
}

func TestRefusalsNameTheirCause(t *testing.T) {
	home := start(t, local.Peer)
	_, err := local.Connect(local.GitRequest{URL: "https://forge.test/a/b", Service: "git-upload-pack"})
	if _, ok := errors.AsType[local.Uncovered](err); !ok {
		t.Errorf("without an enrolment got %v, want local.Uncovered", err)
	}
	_, err = local.Call[string, string]{Path: "/later"}.Do(t.Context(), "", "")
	wantError(t, err, "service is older than this program")
	_, err = GateCommand.Do(t.Context(), "", command(strings.Repeat("x", 2*maxCall), 0))
	wantError(t, err, "too large")

	enrolWith(t, string(home), "ada", nil)
	_, err = local.Connect(local.GitRequest{URL: "https://forge.test/%zz", Service: "git-upload-pack"})
	wantError(t, err, "not a valid https URL")
	if _, ok := refusal.As(err); !ok {
		t.Errorf("got %T, want a refusal, after which nothing is read anonymously", err)
	}
}

func TestTheUpgradedConnectionCarriesPackets(t *testing.T) {
	enrolWith(t, string(start(t, local.Peer)), "ada", nil)
	const service = "x&url=y\r\nHost: z"
	conn, err := local.Connect(local.GitRequest{URL: "https://forge.test/a/b", Service: service})
	must(t, err)
	defer conn.Close()
	packet, err := conn.Packets.Next()
	must(t, err)
	band, text := packet.Split()
	if band != pktline.BandFatal || !strings.HasPrefix(string(text), strconv.Quote(service)+" is not carried") {
		t.Errorf("got %q", packet.Raw)
	}
}

func command(text string, wait time.Duration) WithWait[api.Command] {
	return WithWait[api.Command]{Question: api.Command{Text: text}, Wait: wait}
}

func held() string {
	text, _ := json.Marshal(api.Answer{Hold: &review.Hold{Request: "r1", Needs: "grace"}})
	return string(text)
}

func TestAHeldCallIsAskedAgain(t *testing.T) {
	enrolWith(t, string(start(t, local.Peer)), "ada", map[string]func(*http.Request) string{
		api.Await.Path: func(*http.Request) string { return "false" },
		api.GateCommand.Path: func(r *http.Request) string {
			var asked api.Command
			if err := json.NewDecoder(r.Body).Decode(&asked); err != nil || asked.Waited == "" {
				return held()
			}
			return fmt.Sprintf(`{"result":"%s %s %s"}`, asked.Text, asked.Harness, asked.Waited)
		},
	})
	result, err := GateCommand.Do(t.Context(), "codex/1+a", command("make", time.Hour))
	must(t, err)
	if string(result) != `"make codex/1+a r1"` {
		t.Errorf("got %s", result)
	}
	_, err = GateCommand.Do(t.Context(), "", command("make", 0))
	wantError(t, err, "request r1 is still waiting for approval by grace")
}

// A caller who has left must not use up an approval.
func TestTheWaitEndsWhenTheCallerLeaves(t *testing.T) {
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	ended := make(chan struct{})
	enrolWith(t, string(start(t, local.Peer)), "ada", map[string]func(*http.Request) string{
		api.GateCommand.Path: func(*http.Request) string { return held() },
		api.Await.Path: func(r *http.Request) string {
			_, _ = io.Copy(io.Discard, r.Body)
			leave()
			<-r.Context().Done()
			close(ended)
			return "false"
		},
	})
	if _, err := GateCommand.Do(ctx, "", command("make", time.Hour)); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want the caller's own cancellation", err)
	}
	select {
	case <-ended:
	case <-time.After(30 * time.Second):
		t.Error("the service still waits for the approval")
	}
}

// overStdio sends bytes to a service that has no socket, and returns what it answers.
func overStdio(t *testing.T, request string) *bufio.Reader {
	answers, out := io.Pipe()
	t.Cleanup(func() { answers.Close() })
	go RunOnce(t.Context(), local.Home(t.TempDir()), strings.NewReader(request), out)
	return bufio.NewReader(answers)
}

func TestRoutesByHostAndProtocol(t *testing.T) {
	for _, c := range []struct {
		host     string
		protocol int
		want     string
	}{
		{local.Host, local.Protocol, "200 {}"},
		{local.Host, local.Protocol + 1, "200 {}"},
		{local.Host, local.Protocol - 1, `400 {"error":"this program is older`},
		{"api.forge.test", local.Protocol, "404"},
	} {
		const format = "POST /ping HTTP/1.1\r\nHost: %s\r\n%s: %d\r\nContent-Length: 2\r\n\r\n{}"
		resp, err := http.ReadResponse(overStdio(t, fmt.Sprintf(format, c.host, local.ProtocolHeader, c.protocol)), nil)
		must(t, err)
		body, err := io.ReadAll(resp.Body)
		must(t, err)
		must(t, resp.Body.Close())
		if got := fmt.Sprintf("%d %s", resp.StatusCode, body); !strings.HasPrefix(got, c.want) {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestAProgramThatKnowsNoHTTPIsToldSo(t *testing.T) {
	packet, err := pktline.NewReader(overStdio(t, string(pktline.Append(nil, `{"protocol":1}`)))).Next()
	must(t, err)
	var answer struct{ Error string }
	must(t, json.Unmarshal(packet.Payload(), &answer))
	wantError(t, errors.New(answer.Error), "is older than the gitgrant service")
}

func TestAnOlderServiceIsNamed(t *testing.T) {
	_, listener := listen(t)
	for _, answer := range []string{"", "HTTP/1.1 200 OK\r\n" + local.ProtocolHeader + ": 2\r\n\r\n"} {
		go func() {
			if conn, err := listener.Accept(); err == nil {
				_, _ = http.ReadRequest(bufio.NewReader(conn))
				fmt.Fprint(conn, answer)
				conn.Close()
			}
		}()
		_, err := local.Ping.Do(t.Context(), "", local.None{})
		wantError(t, err, "the running gitgrant service is older")
	}
}
