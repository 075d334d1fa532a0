// Package transport builds the HTTP clients that gitgrant's parts use on each other and on forges.
package transport

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"time"
)

// SmallBody is the largest request body that travels over HTTP/2. Servers commonly allow a
// stream that much in flight, which would tie a large upload to the round-trip time and
// stall the streams beside it.
const SmallBody = 1 << 20

// NewClient returns a client that keeps its connections warm and follows no redirect.
// With caPEM it trusts those certificates alone; otherwise the system's.
func NewClient(caPEM []byte) (*http.Client, error) {
	var roots *x509.CertPool
	if len(caPEM) > 0 {
		if roots = x509.NewCertPool(); !roots.AppendCertsFromPEM(caPEM) {
			return nil, errors.New("the CA file holds no PEM certificate")
		}
	}
	build := func(http2 bool) *http.Transport {
		return &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
			TLSClientConfig:     &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12},
			TLSHandshakeTimeout: 10 * time.Second,
			ForceAttemptHTTP2:   http2,
			MaxIdleConnsPerHost: 64,
			WriteBufferSize:     64 << 10,
			HTTP2: &http.HTTP2Config{
				SendPingTimeout:           15 * time.Second,
				MaxReadFrameSize:          256 << 10,
				MaxReceiveBufferPerStream: 8 << 20,
			},
		}
	}
	return &http.Client{
		Transport:     bySize{small: build(true), large: build(false)},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}

type bySize struct{ small, large *http.Transport }

func (t bySize) RoundTrip(req *http.Request) (*http.Response, error) {
	unknown := req.ContentLength <= 0 && req.Body != nil && req.Body != http.NoBody
	if unknown || req.ContentLength > SmallBody {
		return t.large.RoundTrip(req)
	}
	return t.small.RoundTrip(req)
}

func (t bySize) CloseIdleConnections() {
	t.small.CloseIdleConnections()
	t.large.CloseIdleConnections()
}
