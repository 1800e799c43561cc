package main

import (
	"regexp"
	"runtime/debug"
	"testing"
)

func TestABuildSaysWhetherItIsARelease(t *testing.T) {
	commit := []debug.BuildSetting{{Key: "vcs.revision", Value: "e6563d07aff1fd40"}}
	for want, info := range map[string]*debug.BuildInfo{
		"1.2.3":             {Main: debug.Module{Version: "v1.2.3"}, Settings: commit},
		"1.2.3+dev.e6563d0": {Main: debug.Module{Version: "v1.2.3+dirty"}, Settings: commit},
		"1.2.3+dev":         {Main: debug.Module{Version: "(devel)"}},
	} {
		if got := builtVersion("1.2.3", info); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	if !regexp.MustCompile(`^\d+\.\d+\.\d+`).MatchString(version()) {
		t.Errorf("the version is %q", version())
	}
}
