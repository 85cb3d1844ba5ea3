VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
LDFLAGS = -s -w -X $(shell go list -m)/internal/cli.release=$(VERSION)
SHA256 = $(shell command -v sha256sum || echo shasum -a 256)

.PHONY: build test dist clean

build:
	go build -o kpol ./cmd/kpol

test:
	go test ./...

# dist writes an archive for each platform, and checksums.txt. It needs tar and zip.
dist:
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=kpol_$(VERSION)_$${os}_$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags '$(LDFLAGS)' -o dist/$$name/ ./cmd/kpol; \
		cp -R $(wildcard LICENSE README.md docs examples hooks) dist/$$name/; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -rf dist/$$name; \
	done
	cd dist && $(SHA256) kpol_* >checksums.txt

clean:
	rm -rf dist kpol
