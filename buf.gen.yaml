# Run through `make generate`, which builds these plugins from tools/go.mod.
version: v2
managed:
  enabled: true
  override:
    - file_option: go_package_prefix
      value: github.com/postern/postern/gen
plugins:
  - local: protoc-gen-go
    out: gen
    opt: paths=source_relative
  - local: protoc-gen-connect-go
    out: gen
    opt: paths=source_relative
