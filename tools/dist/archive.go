package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing/fstest"
	"time"
)

// archive writes one target's archive, and its bill of materials beside it.
func (r *release) archive(system, arch string) error {
	name := fmt.Sprintf("postern_%s_%s_%s", r.version, system, arch)
	program, extension, pack := "postern", ".tar.gz", packTar
	if system == "windows" {
		program, extension, pack = "postern.exe", ".zip", packZip
	}
	// The workspace would let the tests' module raise the versions of the product's dependencies.
	env, flags := []string{"GOOS=" + system, "GOARCH=" + arch, "GOWORK=off", "CGO_ENABLED=0"}, []string{"-trimpath"}
	if r.quick {
		env, flags = []string{"GOWORK="}, nil
	}
	binary, err := r.compile(env, flags)
	if err != nil {
		return err
	}
	bill, billErr := r.billOfMaterials(binary)
	notices, noticesErr := r.notices(env)
	licence, err := os.ReadFile(filepath.Join(r.root, "LICENSE"))
	if err = errors.Join(billErr, noticesErr, err); err != nil {
		return err
	}
	// Files in memory have no owner, and modes that no umask has changed.
	now := time.Now()
	packed, err := pack(fstest.MapFS{
		name:                              {Mode: fs.ModeDir | 0o755, ModTime: now},
		name + "/" + program:              {Data: binary, Mode: 0o755, ModTime: now},
		name + "/LICENSE":                 {Data: licence, Mode: 0o644, ModTime: now},
		name + "/THIRD_PARTY_NOTICES.txt": {Data: notices, Mode: 0o644, ModTime: now},
	})
	if err != nil {
		return err
	}
	path := filepath.Join(r.out, name)
	return errors.Join(os.WriteFile(path+extension, packed, 0o644), os.WriteFile(path+".cdx.json", bill, 0o644))
}

func (r *release) compile(env, flags []string) ([]byte, error) {
	path := filepath.Join(r.out, "postern.building")
	defer os.Remove(path)
	args := append([]string{"build", "-ldflags=-s -w -X main.release=" + r.version, "-o", path}, flags...)
	if _, err := r.run(env, "go", append(args, "./cmd/postern")...); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}

func packTar(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	compressed := gzip.NewWriter(&packed)
	archive := tar.NewWriter(compressed)
	err := cmp.Or(archive.AddFS(files), archive.Close(), compressed.Close())
	return packed.Bytes(), err
}

func packZip(files fs.FS) ([]byte, error) {
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	err := cmp.Or(archive.AddFS(files), archive.Close())
	return packed.Bytes(), err
}
