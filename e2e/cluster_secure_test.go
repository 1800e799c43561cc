package e2e_test

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

const (
	oldKey = "the-old-service-key-0123456789"
	newKey = "the-new-service-key-0123456789"
)

func writeSecret(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readSecret(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(content))
}

// startLockedDown has TLS everywhere, secrets in files, and a database role and a NATS user for each service.
func startLockedDown(t *testing.T) *cluster.Cluster {
	dir := t.TempDir()
	tenants := strings.Replace(clusterTenants, "id: demo,", `id: demo, consumers: [{name: crm, bcrypt: "$2a$04$`+strings.Repeat("a", 53)+`"}],`, 1)
	accounts := rig.Postern(t, nil, "nats", "accounts", "--per-service", "--config", writeSecret(t, filepath.Join(dir, "tenants"), tenants))
	services := []string{"surface", "delegation", "continuity", "audit"}
	c := cluster.New(t, cluster.Config{
		Tenants: tenants, Replicas: map[string]int{"delegation": 2}, TLS: true, NATS: accounts.Exits(0).Stdout(),
		Env: func(id string, env map[string]string) {
			service, _, _ := strings.Cut(id, "-")
			if service == "nats" {
				for _, name := range services {
					env["POSTERN_NATS_PASSWORD_"+strings.ToUpper(name)] = "password-of-" + name
				}
			}
			if !slices.Contains(services, service) {
				return
			}
			login := regexp.MustCompile(`//[^@]*@`)
			env["POSTERN_DATABASE_URL"] = login.ReplaceAllString(env["POSTERN_DATABASE_URL"], "//postern_"+service+":password-of-"+service+"@")
			env["POSTERN_NATS_URL"] = login.ReplaceAllString(env["POSTERN_NATS_URL"], "//postern."+service+":password-of-"+service+"@")
			env["POSTERN_SERVICE_KEY"] = oldKey
			for _, name := range []string{"POSTERN_DATABASE_URL", "POSTERN_NATS_URL", "POSTERN_SERVICE_KEY", "POSTERN_ADMIN_TOKEN"} {
				env[name+"_FILE"] = writeSecret(t, filepath.Join(dir, id+name), env[name]+"\n")
				delete(env, name)
			}
		},
	})
	c.Up("postgres")
	for _, name := range services {
		c.SQL("CREATE ROLE postern_"+name+" LOGIN PASSWORD 'password-of-"+name+"'", "CREATE SCHEMA postern_"+name+" AUTHORIZATION postern_"+name)
	}
	c.Up(c.IDs("")[1:]...)
	return c
}

func TestClusterOfServicesApartActsAsOneWhenLockedDown(t *testing.T) {
	t.Parallel()
	c := startLockedDown(t)
	testAcrossReplicas(t, c)
	r := onTwoReplicas(t, c, "demo")
	for _, step := range []func(twoReplicas){keepKeyedRoutesPrivate, keepServicesApart, rotateTheServiceKey, rotateADatabasePassword, renewACertificate, refuseAnUnknownAuthority} {
		step(r)
	}
	if code := r.socket.CloseCode(); code != 0 {
		t.Errorf("a rotation closed the socket with %d", code)
	}
}

const verifyRPC = "/postern.delegation.v1.AuthorityService/Verify"

func keepKeyedRoutesPrivate(r twoReplicas) {
	public, delegation := r.c.Public, r.c.At("delegation-1")
	public.Invoke(r.token, "public", cluster.Echo, nil).Is(200)
	for _, route := range []string{
		"GET /admin/sessions", "POST /v1/page-sessions", "POST /postern.surface.v1.SessionService/ListPageSessions", "GET /delegation/session",
		"POST /postern.delegation.v1.DelegationService/Issue", "POST /postern.audit.v1.AuditService/ListEvents", "GET /pling/continuity/tasks",
	} {
		method, path, _ := strings.Cut(route, " ")
		headers := append(public.As("demo", "ada"), cluster.Bearer(r.c.AdminToken)...)
		if private := r.c.Do(method, path, cluster.M{}, headers...); private.Status != 200 && private.Status != 400 {
			r.Errorf("%s on the private listener: %s", route, private)
		}
		public.Do(method, path, cluster.M{}, headers...).Is(404)
	}
	delegation.Do(http.MethodPost, verifyRPC, cluster.M{}, "Postern-Service-Key", oldKey).Is(200)
	delegation.Do(http.MethodPost, verifyRPC, cluster.M{}).Is(401)
	delegation.Do(http.MethodPost, verifyRPC, cluster.M{}, "Postern-Service-Key", r.c.AdminToken).Is(401)
	r.c.PublicAt("delegation-1").Do(http.MethodPost, verifyRPC, cluster.M{}, "Postern-Service-Key", oldKey).Is(404)
}

func keepServicesApart(r twoReplicas) {
	// Each needs its own subjects: the backlogs of three services, and a task's events.
	rig.Eventually(r.T, "every service tells its backlog", func() bool {
		overview := r.c.Do(http.MethodPost, "/postern.surface.v1.SessionService/GetOverview", cluster.M{}, "Postern-Key", r.c.AdminToken).Is(200)
		return len(overview.List("backlogs")) == 3
	})
	for _, id := range r.c.IDs("nats") {
		if log := r.c.Log(id); strings.Contains(log, "Violation") {
			r.Fatalf("a service lacks a permission that it needs:\n%s", log)
		}
	}

	env := r.c.Env("continuity-1")
	secret := func(name string) string { return readSecret(r.T, env[name]) }
	read := exec.Command(r.c.PostgresProgram("psql"), "-X", secret("POSTERN_DATABASE_URL_FILE")+"&sslrootcert="+r.c.Authority.File, "-c", "SELECT * FROM postern_surface.page_sessions")
	rig.Start(r, read).Exits(1).Expect("permission denied for schema postern_surface")

	refusals := make(chan error, 8)
	conn, err := nats.Connect(secret("POSTERN_NATS_URL_FILE"), nats.Timeout(rig.Patience), nats.RootCAs(r.c.Authority.File),
		nats.ClientCert(env["POSTERN_NATS_CERT_FILE"], env["POSTERN_NATS_KEY_FILE"]),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
	if err != nil {
		r.Fatal(err)
	}
	defer conn.Close()
	_, _ = conn.SubscribeSync("postern.internal.surface.*")
	_, _ = conn.SubscribeSync("postern.internal.inbox.surface.>")
	_ = conn.Publish("postern.internal.surface.replica", nil)
	_ = conn.Publish("$JS.API.STREAM.DELETE.POSTERN_DELEGATION", nil)
	rig.Eventually(r, "NATS refuses all four", func() bool { return len(refusals) == 4 })
}

// Every process takes each step before any takes the next, and a call follows each change.
func rotateTheServiceKey(r twoReplicas) {
	for step, keys := range []string{oldKey + "\n" + newKey, newKey + "\n" + oldKey, newKey} {
		for _, id := range slices.Concat(r.c.IDs("surface"), r.c.IDs("delegation")) {
			writeSecret(r.T, r.c.Env(id)["POSTERN_SERVICE_KEY_FILE"], keys)
			rig.Eventually(r, id+" reloads", func() bool { return strings.Count(r.c.Log(id), `"reloaded","what":"service keys"`) > step })
			r.c.Invoke(r.token, fmt.Sprint(id, step), cluster.Echo, nil).Is(200)
		}
	}
	r.c.At("delegation-1").Do(http.MethodPost, verifyRPC, cluster.M{}, "Postern-Service-Key", oldKey).Is(401)
}

func rotateADatabasePassword(r twoReplicas) {
	r.c.SQL("ALTER ROLE postern_continuity PASSWORD 'renewed'")
	env := r.c.Env("continuity-1")
	writeSecret(r.T, env["POSTERN_DATABASE_URL_FILE"], strings.Replace(readSecret(r.T, env["POSTERN_DATABASE_URL_FILE"]), "password-of-continuity", "renewed", 1))
	r.c.Process("continuity-1").Expect(`"reloaded","what":"database login"`)
	r.c.Link("continuity-1", "postgres").Drop()
	rig.Eventually(r, "it connects with the new password", func() bool {
		return r.c.Do(http.MethodGet, "/pling/continuity/tasks", nil, r.c.As("demo", "ada")...).Status == http.StatusOK
	})
}

func refuseAnUnknownAuthority(r twoReplicas) {
	r.c.Stop("continuity-1")
	r.c.Env("continuity-1")["POSTERN_CA_FILE"] = cluster.NewAuthority(r, r.TempDir()).File
	r.c.Launch("continuity-1")
	r.c.Process("continuity-1").Expect("waiting for PostgreSQL.*unknown authority")
	r.c.Process("continuity-1").Expect("waiting for NATS.*unknown authority")
	r.c.Stop("continuity-1")
}

func renewACertificate(r twoReplicas) {
	serial := func() string {
		conn, err := tls.Dial("tcp", strings.TrimPrefix(r.a.URL, "https://"), r.c.Authority.Trust())
		if err != nil {
			r.Fatal(err)
		}
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].SerialNumber.String()
	}
	before := serial()
	r.c.Authority.Issue(r.idA)
	rig.Eventually(r, "the new certificate is served", func() bool { return serial() != before })
	env := r.c.Env(r.idA)
	rig.Postern(r, []string{"POSTERN_PORT=" + env["POSTERN_PORT"], "POSTERN_TLS_CERT_FILE=" + env["POSTERN_TLS_CERT_FILE"]}, "health").Exits(0)
}
