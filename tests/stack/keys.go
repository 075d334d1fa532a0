package stack

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// appKey is slow to make, so the stacks of one process share it.
var appKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// writeKeys writes the App's key, and a loopback certificate with its CA. The CA's key is not kept.
func (s *Stack) writeKeys() error {
	app, appErr := appKey()
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leafKey, leafErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(appErr, caErr, leafErr); err != nil {
		return err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().AddDate(0, 1, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "gitgrant demo CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: "localhost"}, NotBefore: from, NotAfter: until, DNSNames: []string{"localhost", "gateway.test", "forge.test"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, ca, leafKey.Public(), caKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(leafKey)
	write := func(name, kind string, der []byte) error {
		return os.WriteFile(s.Path(name), pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600)
	}
	if err := errors.Join(caErr, leafErr, keyErr); err != nil {
		return err
	}
	if err := write("ca.pem", "CERTIFICATE", caDER); err != nil {
		return err
	}
	if err := write("cert.pem", "CERTIFICATE", leafDER); err != nil {
		return err
	}
	if err := write("key.pem", "PRIVATE KEY", keyDER); err != nil {
		return err
	}
	return write("app.pem", "RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(app))
}
