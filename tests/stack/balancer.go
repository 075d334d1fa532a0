package stack

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync/atomic"
	"syscall"
	"time"
)

// replicate returns a Caddy and its copies. With several, its address goes to a balancer.
func (s *Stack) replicate(first *Caddy) ([]*Caddy, error) {
	if s.Replicas < 2 {
		return []*Caddy{first}, nil
	}
	listener, err := net.Listen("tcp", first.Listen)
	if err != nil {
		return nil, err
	}
	b, replicas := &balancer{next: s.HTTP.Transport}, []*Caddy{first}
	for n := 1; n < s.Replicas; n++ {
		copied := *first
		copied.Name, replicas = fmt.Sprint(first.Name, n+1), append(replicas, &copied)
	}
	for _, c := range replicas {
		if c.Listen, err = FreeAddr(); err != nil {
			return nil, err
		}
		b.targets = append(b.targets, c.Listen)
	}
	quiet := log.New(io.Discard, "", 0)
	proxy := &httputil.ReverseProxy{Rewrite: func(*httputil.ProxyRequest) {}, Transport: b, FlushInterval: -1, ErrorLog: quiet}
	server := &http.Server{ErrorLog: quiet, ReadHeaderTimeout: time.Minute, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/2 needs nothing
		proxy.ServeHTTP(w, r)
	})}
	go func() { _ = server.ServeTLS(listener, s.Path("cert.pem"), s.Path("key.pem")) }()
	s.onClose(func() { server.Close() })
	return replicas, nil
}

// balancer gives each request to the next replica that takes a connection. Nothing is sticky.
type balancer struct {
	next    http.RoundTripper
	targets []string
	turn    atomic.Uint64
}

func (b *balancer) RoundTrip(req *http.Request) (resp *http.Response, err error) {
	turn := b.turn.Add(1)
	for n := range uint64(len(b.targets)) {
		out := req.Clone(req.Context())
		if out.URL.Scheme, out.URL.Host = "https", b.targets[(turn+n)%uint64(len(b.targets))]; req.Body != nil {
			out.Body = io.NopCloser(req.Body) // for the next try
		}
		if resp, err = b.next.RoundTrip(out); !errors.Is(err, syscall.ECONNREFUSED) {
			break
		}
	}
	return resp, err
}
