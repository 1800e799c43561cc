package faults_test

import (
	"io/fs"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postern/postern/e2e/internal/cluster"
	"github.com/postern/postern/e2e/internal/rig"
)

var (
	readsClock    = regexp.MustCompile(`\btime\.(Now|Since|Until)\b`)
	packageClause = regexp.MustCompile(`(?m)^package \w+$`)
)

// buildSkewed gives every use of the clock in Postern's own code to testdata/skew.go.
func buildSkewed(t *testing.T) string {
	edited := rig.Sources{"internal/skew/skew.go": rig.Source(t, "e2e/faults/testdata/skew.go")}
	for _, folder := range []string{"internal", "services"} {
		err := fs.WalkDir(os.DirFS(rig.Root()), folder, func(path string, _ fs.DirEntry, err error) error {
			if !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go") {
				return err
			}
			before := rig.Source(t, path)
			text := strings.ReplaceAll(readsClock.ReplaceAllString(before, "skewedClock.$1"), "timestamppb.Now()", "timestamppb.New(skewedClock.Now())")
			if text == before {
				return err
			}
			if text += "\nvar _ = skewedClock.Now\n"; strings.Contains(text, "\t\"time\"\n") {
				text += "var _ time.Time\n"
			}
			edited[path] = packageClause.ReplaceAllString(text, `$0; import skewedClock "github.com/postern/postern/internal/skew"`)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	binary := edited.Build(t)

	t.Run("the clock is skewed", func(t *testing.T) {
		t.Setenv(skewVariable, "-3")
		s := startSingle(t, plan{binary: binary})
		at, err := time.Parse(time.RFC3339, cluster.Client{URL: s.doors["surface"][0].url}.Do(http.MethodGet, "/health", nil).Text("now"))
		if behind := time.Since(at); err != nil || behind.Round(time.Hour) != 3*time.Hour {
			t.Fatalf("it is %v behind, want 3h: %v", behind, err)
		}
	})
	return binary
}

const skewVariable = "FAULTS_SKEW_HOURS"

// launchSkewed starts a replica whose clock is wrong from now on, through later restarts too.
func (r *round) launchSkewed(id string, hours int) {
	c := r.system.cluster
	c.Args(id)[0], c.Env(id)[skewVariable] = r.skewed, strconv.Itoa(hours)
	c.Launch(id)
}
