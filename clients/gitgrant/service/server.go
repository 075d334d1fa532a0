package service

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/gitgrant/gitgrant/clients/gitgrant/machine"
	"github.com/gitgrant/gitgrant/internal/contract/local"
	"github.com/gitgrant/gitgrant/internal/contract/refusal"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
)

const (
	maxCall = 2 << 20
	// maxSilence is how long a connection may stay open without a request.
	maxSilence = time.Minute
)

var (
	errOlderProgram = refusal.Invalid.Errorf(
		"this program is older than the gitgrant service; install both from one release")
	errUnknownCall = refusal.NotFound.Errorf(
		"the running gitgrant service is older than this program; restart `gitgrant service` from the same release")
)

// routes tells requests apart by their Host first. The service's own calls take one name, and leave all others free.
func (s *service) routes() http.Handler {
	own := http.NewServeMux()
	own.Handle("POST "+local.GitPath, s.withCaller(s.serveGit))
	handleCall(s, own, local.Ping, caller.ping)
	handleCall(s, own, local.Refresh, caller.refresh)
	handleCall(s, own, GetStatus, caller.status)
	handleCall(s, own, Enrol, caller.enrol)
	handleCall(s, own, ListTools, caller.listTools)
	handleCall(s, own, CallTool, caller.callTool)
	handleCall(s, own, GateCommand, caller.gateCommand)
	own.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { writeError(w, errUnknownCall) })

	hosts := http.NewServeMux()
	hosts.Handle(local.Host+"/", checkProtocol(own))
	return hosts
}

type connKey struct{}

// serve answers until the listener or the service ends. Connections that are still open count in s.running.
func (s *service) serve(listener peerListener) error {
	server := &http.Server{
		Handler:           s.routes(),
		ReadHeaderTimeout: maxSilence,
		IdleTimeout:       maxSilence,
		ErrorLog:          slog.NewLogLogger(s.log.Handler(), slog.LevelWarn),
		BaseContext:       func(net.Listener) context.Context { return s.ctx },
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, conn)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.running.Add(1)
			case http.StateClosed: // an upgraded connection never gets here, so serveGit counts it out
				s.running.Done()
			}
		},
	}
	context.AfterFunc(s.ctx, func() { server.Close() })
	if err := server.Serve(listener); s.ctx.Err() == nil {
		return fmt.Errorf("accept a connection: %w", err)
	}
	return nil
}

func checkProtocol(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set(local.ProtocolHeader, strconv.Itoa(local.Protocol))
		if protocol, _ := strconv.Atoi(r.Header.Get(local.ProtocolHeader)); protocol < local.Protocol {
			writeError(w, errOlderProgram)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// withCaller picks the enrolment by the account that the kernel names, never by anything in the request.
// serve returns an error only while it has written nothing.
func (s *service) withCaller(serve func(caller, http.ResponseWriter, *http.Request) error) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn := r.Context().Value(connKey{}).(*peerConn)
		if conn.accountErr != nil {
			writeError(w, fmt.Errorf("learn the caller's account: %w", conn.accountErr))
			return
		}
		dir, err := s.folderOf(conn.account)
		if err == nil {
			err = serve(caller{service: s, dir: dir, harness: r.URL.Query().Get(local.HarnessParameter)}, w, r)
		}
		if err != nil {
			writeError(w, err)
		}
	})
}

func handleCall[In, Out any](
	s *service, mux *http.ServeMux, call local.Call[In, Out], serve func(caller, context.Context, In) (Out, error),
) {
	mux.Handle("POST "+call.Path, s.withCaller(func(c caller, w http.ResponseWriter, r *http.Request) error {
		// Only once the body is read to its end does net/http notice a caller who leaves, and who must
		// not use up an approval.
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxCall))
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return refusal.Invalid.Errorf("the call is too large; keep it under %d MiB", maxCall>>20)
		}
		var in In
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err != nil {
			return refusal.Invalid.Errorf("the call cannot be read: %v", err)
		}
		out, err := serve(c, r.Context(), in)
		if err != nil {
			return err
		}
		return writeJSON(w, http.StatusOK, out)
	}))
}

// writeError shows every error, unlike the gateway: the caller is the person who can repair this machine.
func writeError(w http.ResponseWriter, err error) {
	refused, ok := refusal.As(err)
	switch {
	case errors.Is(err, machine.ErrNotEnrolled):
		refused = refusal.Denied.Errorf("%v", err).With(local.CodeNotEnrolled)
	case !ok:
		refused = &refusal.Error{Message: err.Error()}
	}
	_ = writeJSON(w, jsonhttp.Status(refused.Kind), refused) // strings always encode
}

// writeJSON states the length, since the client reads no chunks.
func writeJSON[T any](w http.ResponseWriter, status int, value T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return fmt.Errorf("encode the answer: %w", err)
	}
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("Content-Length", strconv.Itoa(len(body)))
	w.WriteHeader(status)
	_, _ = w.Write(body) // a caller that has left needs no answer
	return nil
}

// upgrade takes the connection over from net/http. in is what the caller sends from then on.
func upgrade(w http.ResponseWriter) (conn net.Conn, in io.Reader, _ error) {
	w.Header().Set("Connection", "Upgrade")
	w.Header().Set("Upgrade", local.GitUpgrade)
	w.WriteHeader(http.StatusSwitchingProtocols)
	conn, buffer, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, nil, fmt.Errorf("upgrade the connection: %w", err)
	}
	early := io.LimitReader(buffer, int64(buffer.Reader.Buffered()))
	return conn, io.MultiReader(early, conn), nil
}
