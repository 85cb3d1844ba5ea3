package images_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/kpol-dev/kpol/internal/value"
)

// TestRealCosign verifies what the program itself signs. Its flags keep it from Sigstore's services.
func TestRealCosign(t *testing.T) {
	program, err := exec.LookPath("cosign")
	if err != nil {
		t.Skip("cosign is not on PATH")
	}
	if version, _ := exec.CommandContext(t.Context(), program, "version").Output(); !strings.Contains(string(version), " v3.") {
		t.Skip("the cosign on PATH is not version 3")
	}
	registry, dir := newRegistry(t, true), t.TempDir()
	cosign := func(args ...string) {
		t.Helper()
		cmd := exec.CommandContext(t.Context(), program, args...)
		cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir, "COSIGN_PASSWORD=", "HTTPS_PROXY=" + registry.URL}
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("cosign %v: %v\n%s", args, err, output)
		}
	}
	cosign("generate-key-pair")
	must(0, os.WriteFile(filepath.Join(dir, "review.json"), []byte(`{"approved": true}`), 0o600))
	key := string(must(os.ReadFile(filepath.Join(dir, "cosign.pub"))))

	for _, bundles := range []bool{false, true} {
		image := registry.push("app")
		pinned := image.tag.Digest(image.Digest.String()).String()
		offline := []string{"--key=cosign.key", "--tlog-upload=false", "--use-signing-config=false", "--yes", "--new-bundle-format=" + strconv.FormatBool(bundles), pinned}
		cosign(append([]string{"sign", "-a", "env=prod"}, offline...)...)
		cosign(append([]string{"attest", "--predicate=review.json", "--type=" + reviewType}, offline...)...)
		saved := filepath.Join(t.TempDir(), "saved")
		cosign("save", "--dir", saved, pinned)

		stranger, trusted := keySigner(), keySigner()
		stranger.bundles, trusted.bundles = bundles, bundles
		trusted.classic = value.Merge(trusted.classic, tree{"keys": tree{"publicKeys": key}, "annotations": tree{"env": "prod"}})
		trusted.cel = value.With(trusted.cel, key, "key", "data")
		for who, want := range map[*cosigner]string{trusted: "pass: *", stranger: "fail: *"} {
			signatures, attestations := policiesFor(who)
			for _, policies := range []map[string]tree{signatures, attestations} {
				for family, policy := range policies {
					args := []string{"-p", write(t, policy), "-r", write(t, pod("app", image))}
					for from, source := range map[string]string{
						"the registry": "--registry", "kpol's layout": "--images=" + save(t, args...), "cosign's layout": "--images=" + image.String() + "=" + saved,
					} {
						what := family + " from " + from + " with bundles=" + strconv.FormatBool(bundles)
						expect(t, what, verdicts(t, append(args, source)...), map[string]string{"app": want})
					}
				}
			}
		}
	}
}
