package classic

import (
	"github.com/kpol-dev/kpol/internal/engine/rule"
)

func (b *builder) compileImageChecks(_ *ruleSpec, logic *ruleLogic) {
	logic.body = brokenBody{rule.Unavailable("image verification", "kpol does not verify signatures")}
}

func (b *builder) compileManifests(*ruleSpec) body {
	return brokenBody{rule.Unavailable("manifest verification", "kpol does not verify signatures")}
}
