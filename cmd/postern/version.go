package main

import (
	"encoding/json"
	"io/fs"
	"runtime/debug"

	"github.com/postern/postern/web"
)

// release is set by the linker, in `make dist` and in an image.
var release string

// version is that of web/page/package.json. A build that is not a release says so, and names its commit if it knows it.
func version() string {
	if release != "" {
		return release
	}
	var page struct{ Version string }
	manifest, _ := fs.ReadFile(web.Package(), "package.json") // it is embedded, and a test reads it
	_ = json.Unmarshal(manifest, &page)
	info, _ := debug.ReadBuildInfo()
	return builtVersion(page.Version, info)
}

func builtVersion(declared string, info *debug.BuildInfo) string {
	if info == nil {
		return declared + "+dev"
	}
	if info.Main.Version == "v"+declared {
		return declared
	}
	for _, setting := range info.Settings {
		if setting.Key == "vcs.revision" {
			return declared + "+dev." + setting.Value[:min(7, len(setting.Value))]
		}
	}
	return declared + "+dev"
}
