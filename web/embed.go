// Package web holds the browser code that the gateway serves.
package web

import (
	"embed"
	"io/fs"
)

//go:embed page/src/*.js
var sdk embed.FS

// SDK returns the page library: page.js and the modules that it imports, all in the root directory.
func SDK() fs.FS {
	files, err := fs.Sub(sdk, "page/src")
	if err != nil {
		panic(err) // Sub fails only for a malformed path, and this one is constant.
	}
	return files
}
