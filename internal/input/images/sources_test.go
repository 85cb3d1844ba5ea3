package images_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"

	"github.com/kpol-dev/kpol/internal/value"
)

// signedApp returns the arguments that check one signed image, used twice, in every way that a rule can.
func signedApp(t *testing.T, registry *testRegistry) (image pushed, args []string) {
	t.Helper()
	trusted, image := keySigner(), registry.push("app")
	trusted.sign(image, image)
	signatures, _ := policiesFor(trusted)
	return image, []string{
		"-p", write(t, signatures["verifyImages"], signatures["ImageValidatingPolicy"], userPolicy()),
		"-r", write(t, pod("app", image), pod("twin", image)),
	}
}

// userPolicy reads the configuration of each image.
func userPolicy() tree {
	return clusterPolicy("user", tree{"validate": tree{"foreach": []any{tree{
		"list":    "request.object.spec.containers",
		"context": []any{tree{"name": "data", "imageRegistry": tree{"reference": "{{ element.image }}"}}},
		"deny":    tree{"conditions": []any{tree{"key": "{{ data.configData.config.User || '' }}", "operator": "NotEquals", "value": "1000"}}},
	}}}})
}

func allThree(verdict string) map[string]string {
	return map[string]string{"app": verdict + "\n" + verdict + "\n" + verdict}
}

func TestNoConnectionWithoutTheFlag(t *testing.T) {
	registry := newRegistry(t, true)
	image, args := signedApp(t, registry)
	dir := save(t, args...)
	// An idle connection would let a request through unseen.
	registry.CloseClientConnections()
	registry.traffic()

	expect(t, "with no source", verdicts(t, args...), allThree("error: *--registry"))
	expect(t, "from a layout", verdicts(t, append(args, "--images", dir)...), allThree("pass: *"))
	if stdout, _, code := kpol(t, append([]string{"images"}, args...)...); stdout != image.String()+"\n" || code != 0 {
		t.Errorf("kpol images: exit %d, printed %q, want only %s", code, stdout, image)
	}
	if _, stderr, code := kpol(t, append([]string{"images", "--save", t.TempDir()}, args...)...); code != 2 || !strings.Contains(stderr, "is not saved") {
		t.Errorf("kpol images --save: exit %d: %s", code, stderr)
	}
	if connections, requests := registry.traffic(); connections+len(requests) > 0 {
		t.Errorf("%d connections and the requests %v reached the registry", connections, requests)
	}

	expect(t, "from the registry", verdicts(t, append(args, "--registry")...), allThree("pass: *"))
	connections, requests := registry.traffic()
	if connections == 0 {
		t.Error("no connection was counted even with --registry")
	}
	for path, n := range requests {
		if n > 1 && path != "/v2/" || strings.HasSuffix(path, "/manifests/"+image.Digest.String()) {
			t.Errorf("%s was fetched again", path)
		}
	}
}

func TestRegistryTrouble(t *testing.T) {
	registry := newRegistry(t, true)
	_, args := signedApp(t, registry)
	args = append(args, "--registry")

	registry.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		broken := strings.HasSuffix(r.URL.Path, ".sig")
		if broken {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return broken
	})
	registry.traffic()
	if got := verdicts(t, args...)["app"]; strings.Count(got, "error: ") != 2 || strings.Contains(got, "fail: ") {
		t.Errorf("signatures that cannot be fetched gave %q, want two errors", got)
	}
	_, requests := registry.traffic()
	for path, n := range requests {
		if strings.HasSuffix(path, ".sig") && (n < 2 || n > 3) {
			t.Errorf("%s was tried %d times, want 2 or 3", path, n)
		}
	}

	registry.interceptWith(func(w http.ResponseWriter, r *http.Request) bool {
		if user, password, _ := r.BasicAuth(); user == "ci" && password == "made-up" {
			return false
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="test"`)
		w.WriteHeader(http.StatusUnauthorized)
		return true
	})
	expect(t, "without credentials", verdicts(t, args...), allThree("error: *401*"))
	config := value.JSON(tree{"auths": tree{registry.host(): tree{"auth": []byte("ci:made-up")}}})
	must(0, os.WriteFile(filepath.Join(os.Getenv("DOCKER_CONFIG"), "config.json"), []byte(config), 0o600))
	expect(t, "with Docker credentials", verdicts(t, args...), allThree("pass: *"))
}

func TestSavedLayout(t *testing.T) {
	registry := newRegistry(t, true)
	image, args := signedApp(t, registry)
	dir := save(t, args...)
	offline := append([]string{"--images", dir}, args...)
	if _, err := must(layout.ImageIndexFromPath(dir)).Image(image.Digest); err != nil {
		t.Errorf("another reader does not find the image: %v", err)
	}
	if first, second := must(os.ReadFile(filepath.Join(dir, "index.json"))), must(os.ReadFile(filepath.Join(save(t, args...), "index.json"))); string(first) != string(second) {
		t.Errorf("two saves differ:\n%s\n%s", first, second)
	}

	elsewhere := write(t, pod("app", registry.host()+"/other@"+image.Digest.String()))
	expect(t, "the same digest in another repository", verdicts(t, args[0], args[1], "-r", elsewhere, "--images", dir), allThree("error: *unavailable*"))

	must(0, remote.Delete(image.tag.Tag("sha256-"+image.Digest.Hex+".sig")))
	expect(t, "before saving again", verdicts(t, offline...), allThree("pass: *"))
	kpol(t, append([]string{"images", "--registry", "--save", dir}, args...)...)
	expect(t, "after the signature was withdrawn", verdicts(t, offline...), map[string]string{"app": "*fail: *no signatures found*"})

	must(0, os.WriteFile(filepath.Join(dir, "blobs", "sha256", image.Digest.Hex), []byte("{}"), 0o600))
	expect(t, "with a changed blob", verdicts(t, offline...), allThree("error: *damaged*"))
}

func TestLayoutNames(t *testing.T) {
	good := must(mutate.Config(empty.Image, v1.Config{User: "1000"}))
	platform := func(image v1.Image, architecture string) mutate.IndexAddendum {
		return mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: architecture}}}
	}
	index := mutate.AppendManifests(empty.Index, platform(empty.Image, "arm64"), platform(good, "amd64"))
	const refName = "org.opencontainers.image.ref.name"
	for _, tt := range []struct {
		name, annotation, label, given, image, want string
	}{
		{"a full name as crane writes it", refName, "index.docker.io/library/app:v1", "", "app:v1", "pass: *"},
		{"containerd's annotation", "io.containerd.image.name", "docker.io/library/app:v1", "", "app:v1", "pass: *"},
		{"another tag", refName, "docker.io/library/app:v1", "", "app:v2", "error: *unavailable*"},
		{"a bare tag from oras fits no repository", refName, "v1", "", "app:v1", "error: *unavailable*"},
		{"unless it is given one", refName, "v1", "app=", "app:v1", "pass: *"},
		{"no name but the one given", "other", "", "app:v1=", "app:v1", "pass: *"},
		{"a digest needs no name", "other", "", "", "app@" + must(index.Digest()).String(), "pass: *"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			dir := t.TempDir()
			must(0, must(layout.Write(dir, empty.Index)).AppendIndex(index, layout.WithAnnotations(map[string]string{tt.annotation: tt.label})))
			got := verdicts(t, "-p", write(t, userPolicy()), "-r", write(t, pod("app", tt.image)), "--images", tt.given+dir)
			expect(t, "verdict", got, map[string]string{"app": tt.want})
		})
	}
}
