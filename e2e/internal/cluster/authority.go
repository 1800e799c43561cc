package cluster

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Authority issues certificates for 127.0.0.1.
type Authority struct {
	// File holds its own certificate.
	File string

	t    testing.TB
	dir  string
	root *x509.Certificate
	key  *ecdsa.PrivateKey
}

// NewAuthority keeps its files in dir.
func NewAuthority(t testing.TB, dir string) *Authority {
	a := &Authority{t: t, dir: dir, key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)}
	a.root = template("authority")
	a.root.IsCA, a.root.BasicConstraintsValid, a.root.KeyUsage = true, true, x509.KeyUsageCertSign
	signed := must(x509.CreateCertificate(rand.Reader, a.root, a.root, a.key.Public(), a.key))(t)
	a.root, a.File = must(x509.ParseCertificate(signed))(t), a.write("authority.pem", "CERTIFICATE", signed)
	return a
}

func template(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour)}
}

// Issue writes a new certificate and key, over any earlier ones of this name, and returns their paths.
func (a *Authority) Issue(name string) (certFile, keyFile string) {
	key, leaf := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(a.t), template(name)
	leaf.IPAddresses = []net.IP{net.IPv4(127, 0, 0, 1)}
	return a.write(name+".pem", "CERTIFICATE", must(x509.CreateCertificate(rand.Reader, leaf, a.root, key.Public(), a.key))(a.t)),
		a.write(name+".key", "PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(key))(a.t))
}

func (a *Authority) write(name, kind string, content []byte) string {
	path := filepath.Join(a.dir, name)
	check(a.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}), 0o600))
	return path
}

// Trust is for a client that believes this authority alone.
func (a *Authority) Trust() *tls.Config {
	roots := x509.NewCertPool()
	roots.AddCert(a.root)
	return &tls.Config{RootCAs: roots}
}
