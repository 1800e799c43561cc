package main

import (
	"bytes"
	"crypto/sha256"
	"debug/buildinfo"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// The one npm package whose code is in the page library, and so in the binary.
const (
	validator        = "@cfworker/json-schema"
	validatorCode    = "web/page/src/vendor/json-schema.js"
	validatorLicence = "web/page/scripts/json-schema.LICENSE"
)

var (
	validatorVersion = regexp.MustCompile(`/\*! ` + validator + ` (\S+),`)
	legalFile        = regexp.MustCompile(`(?i)^(licen[cs]e|copying|notice|patents)`)
)

// billOfMaterials lists what the linker recorded in the binary, in CycloneDX.
func (r *release) billOfMaterials(binary []byte) ([]byte, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return nil, err
	}
	code, err := os.ReadFile(filepath.Join(r.root, validatorCode))
	if err != nil {
		return nil, err
	}
	version := validatorVersion.FindSubmatch(code)
	if version == nil {
		return nil, fmt.Errorf("%s does not name its version", validatorCode)
	}
	parts := []cdx.Component{component("golang", "stdlib", strings.TrimPrefix(info.GoVersion, "go")), component("npm", validator, string(version[1]))}
	for _, module := range info.Deps {
		parts = append(parts, component("golang", module.Path, module.Version))
	}
	postern := component("golang", info.Main.Path, "v"+r.version)
	postern.Type, postern.Version = cdx.ComponentTypeApplication, r.version
	postern.Licenses = &cdx.Licenses{{License: &cdx.License{ID: "Apache-2.0"}}}
	postern.Hashes = &[]cdx.Hash{{Algorithm: cdx.HashAlgoSHA256, Value: fmt.Sprintf("%x", sha256.Sum256(binary))}}

	bill := cdx.NewBOM()
	bill.Metadata, bill.Components = &cdx.Metadata{Timestamp: time.Now().UTC().Format(time.RFC3339), Component: &postern}, &parts
	var text bytes.Buffer
	err = cdx.NewBOMEncoder(&text, cdx.BOMFileFormatJSON).SetPretty(true).EncodeVersion(bill, cdx.SpecVersion1_6)
	return text.Bytes(), err
}

func component(registry, name, version string) cdx.Component {
	escape := strings.NewReplacer("@", "%40", "+", "%2B").Replace
	address := fmt.Sprintf("pkg:%s/%s@%s", registry, escape(name), escape(version))
	return cdx.Component{Type: cdx.ComponentTypeLibrary, BOMRef: address, PackageURL: address, Name: name, Version: version}
}

// notices joins the licences and notices of all that is compiled in.
func (r *release) notices(env []string) ([]byte, error) {
	goRoot, err := r.run(env, "go", "env", "GOROOT")
	if err != nil {
		return nil, err
	}
	packages, err := r.run(env, "go", "list", "-deps", "-f={{if and .Module (not .Module.Main)}}{{.Module.Path}}\t{{.Module.Dir}}\t{{.Dir}}{{end}}", "./cmd/postern")
	if err != nil {
		return nil, err
	}
	paths := map[string]string{"Go: LICENSE": filepath.Join(goRoot, "LICENSE"), validator + ": LICENSE": filepath.Join(r.root, validatorLicence)}
	for line := range strings.SplitSeq(packages, "\n") {
		fields := strings.Split(line, "\t")
		module, moduleDir := fields[0], fields[1]
		found := legalFiles(moduleDir, fields[2])
		if len(found) == 0 {
			return nil, fmt.Errorf("the module %s has no licence file", module)
		}
		for _, path := range found {
			paths[module+": "+filepath.ToSlash(path[len(moduleDir)+1:])] = path
		}
	}
	notices := []byte("Postern contains the following software. Each text below is a file of the module that its heading names.\n")
	for _, title := range slices.Sorted(maps.Keys(paths)) {
		text, err := os.ReadFile(paths[title])
		if err != nil {
			return nil, err
		}
		notices = fmt.Appendf(notices, "\n======== %s ========\n\n%s\n", title, text)
	}
	return notices, nil
}

// legalFiles looks from a package's folder up to its module's, since a part of a module may have a licence of its own.
func legalFiles(moduleDir, dir string) (paths []string) {
	for ; len(dir) >= len(moduleDir); dir = filepath.Dir(dir) {
		entries, _ := os.ReadDir(dir) // go has just read it
		for _, entry := range entries {
			if legalFile.MatchString(entry.Name()) && !entry.IsDir() && filepath.Ext(entry.Name()) != ".go" {
				paths = append(paths, filepath.Join(dir, entry.Name()))
			}
		}
	}
	return paths
}
