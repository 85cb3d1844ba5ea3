package celenv

import (
	"cmp"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"net/http"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/types"

	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/kube"
	"github.com/kpol-dev/kpol/internal/value"
)

// receiverType is the type of a name such as resource or http, whose value carries the Run to its methods.
func receiverType(name string) *cel.Type { return cel.OpaqueType(name) }

func (a args) run() *Run { return a[0].Value().(*Run) }

// worldFunctions are Kyverno's functions that reach beyond their arguments.
func worldFunctions() []cel.EnvOption {
	text, dyn, moment := cel.StringType, cel.DynType, cel.TimestampType
	client, global, clock, run := receiverType("http"), receiverType("globalContext"), receiverType("time"), receiverType(runName)
	headers, objects := cel.MapType(text, text), cel.ListType(dyn)
	return append(resourceFunctions(),
		method("Get get", takes(client, text), dyn, request(http.MethodGet)),
		method("Get get", takes(client, text, headers), dyn, request(http.MethodGet)),
		method("Post post", takes(client, text, dyn), dyn, request(http.MethodPost)),
		method("Post post", takes(client, text, dyn, headers), dyn, request(http.MethodPost)),
		method("Client client", takes(client, text), client, func(a args) (any, error) { return a[0], nil }),

		method("Get get", takes(global, text), dyn, globalEntry),
		method("Get get", takes(global, text, text), dyn, globalEntry),
		method("GetMetadata getMetadata", takes(receiverType("image"), text), dyn, imageMetadata),

		method("Apply apply", takes(receiverType(Generating.generator()), text, objects), cel.BoolType, generate),
		method("Apply apply", takes(receiverType(Namespaced.generator()), objects), cel.BoolType, generate),

		method("now", takes(clock), moment, func(a args) (any, error) { return a.run().env.World.Now().UTC(), nil }),
		method("toCron", takes(clock, moment), text, func(a args) (any, error) { return jp.Cron(a[1].(types.Timestamp).Time), nil }),
		method("truncate", takes(clock, moment, cel.DurationType), moment, func(a args) (any, error) {
			return a[1].(types.Timestamp).Truncate(a[2].(types.Duration).Duration), nil
		}),

		method("random", takes(run), text, random),
		method("random", takes(run, text), text, random),
		cel.Macros(cel.GlobalVarArgMacro("random", func(f cel.MacroExprFactory, _ ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
			return f.NewMemberCall("random", f.NewIdent(runName), args...), nil
		})),
	)
}

// request gives a reply's own fields, and beside them its statusCode and its whole body.
func request(verb string) body {
	return func(a args) (any, error) {
		call := rule.Call{Method: verb, URL: a.str(1)}
		if verb == http.MethodPost {
			var err error
			if call.Body, err = toTree(a[2]); err != nil {
				return nil, err
			}
		}
		reply, err := a.run().env.World.Call(call)
		result := map[string]any{"body": reply.Body}
		maps.Copy(result, value.MapAt(reply.Body))
		result["statusCode"] = int64(reply.Status)
		return result, err
	}
}

// globalEntry reads an entry that the cluster lacks as null.
func globalEntry(a args) (any, error) {
	projection := ""
	if len(a) > 2 {
		projection = a.str(2)
	}
	data, err := a.run().env.World.Global(a.str(1), projection)
	if errors.Is(err, rule.ErrUnavailable) || err != nil && a.run().env.World.Get(globalKey(a.str(1))) != nil {
		return nil, err
	}
	return data, nil
}

func globalKey(name string) kube.Key {
	return kube.Key{Group: "kyverno.io", Kind: "GlobalContextEntry", Name: name}
}

func imageMetadata(a args) (any, error) {
	data, err := a.run().env.World.Images().Metadata(a.str(1))
	if config, ok := data["configData"]; ok {
		data = value.With(data, config, "config")
	}
	return data, err
}

func generate(a args) (any, error) {
	namespace := ""
	if len(a) > 2 {
		namespace = a.str(1)
	}
	objects, err := toTree(a[len(a)-1])
	for _, object := range value.ListAt(objects) {
		tree, ok := object.(map[string]any)
		if !ok {
			return nil, fmt.Errorf("generator.Apply takes objects, not a %s", value.TypeName(object))
		}
		if err := a.run().Generate(namespace, tree); err != nil {
			return nil, err
		}
	}
	return true, err
}

// random draws from a series that is fixed by the rule and the object.
func random(a args) (any, error) {
	r, pattern := a.run(), ""
	if len(a) > 1 {
		pattern = a.str(1)
	}
	seed := fnv.New64a()
	if object := cmp.Or(r.Object, r.Old); object != nil && r.meta != nil {
		seed.Write([]byte(r.meta.ID() + "\x00" + object.String()))
	}
	r.draws++
	return jp.RandomText(cmp.Or(pattern, "[0-9a-z]{8}"), seed.Sum64()+r.draws)
}
