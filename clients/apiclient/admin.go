package apiclient

import (
	"fmt"
	"os"
	"strings"

	"github.com/gitgrant/gitgrant/internal/support/baseurl"
	"github.com/gitgrant/gitgrant/internal/support/jsonhttp"
	"github.com/gitgrant/gitgrant/internal/support/transport"
)

// WithToken returns a client for the calls of admins and approvers.
func WithToken(gateway, token string, ca []byte) (jsonhttp.Client, error) {
	origin, err := baseurl.ParseOrigin(gateway)
	if err != nil {
		return jsonhttp.Client{}, err
	}
	client, err := transport.NewClient(ca)
	return jsonhttp.Client{HTTP: client, URL: origin, Authorize: jsonhttp.Bearer(CleanToken(token))}, err
}

// CleanToken drops what editors and terminals put around a token.
func CleanToken(token string) string { return strings.Trim(token, "\ufeff \t\r\n") }

// ReadCA reads a file of certificates, where one is named.
func ReadCA(path string) ([]byte, error) {
	if path == "" {
		return nil, nil
	}
	ca, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the CA file: %w", err)
	}
	return ca, nil
}
