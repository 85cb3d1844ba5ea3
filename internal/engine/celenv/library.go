package celenv

import (
	"bytes"
	"compress/gzip"
	"crypto/md5"  //nolint:gosec // policies use it for names, not for security
	"crypto/sha1" //nolint:gosec // likewise
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"math"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/go-containerregistry/pkg/name"
	"sigs.k8s.io/yaml"

	"github.com/kpol-dev/kpol/internal/engine/jp"
	"github.com/kpol-dev/kpol/internal/engine/rule"
	"github.com/kpol-dev/kpol/internal/value"
)

// args are the arguments of a call, a method's receiver first. cel-go has checked their types.
type args []ref.Val

func (a args) str(i int) string { return string(a[i].(types.String)) }

// body implements a function. It returns a tree or a CEL value.
type body func(a args) (any, error)

func takes(params ...*cel.Type) []*cel.Type { return params }

// function declares an overload under each of the space-separated names.
func function(names string, params []*cel.Type, result *cel.Type, run body) cel.EnvOption {
	return overloads(cel.Overload, names, params, result, run)
}

// method is function for a receiver, the first of params.
func method(names string, params []*cel.Type, result *cel.Type, run body) cel.EnvOption {
	return overloads(cel.MemberOverload, names, params, result, run)
}

func overloads(declare func(string, []*cel.Type, *cel.Type, ...cel.OverloadOpt) cel.FunctionOpt,
	names string, params []*cel.Type, result *cel.Type, run body,
) cel.EnvOption {
	binding := cel.FunctionBinding(func(values ...ref.Val) ref.Val {
		v, err := run(values)
		if err != nil {
			return types.WrapErr(err)
		}
		return wrap(v)
	})
	return func(env *cel.Env) (*cel.Env, error) {
		for name := range strings.FieldsSeq(names) {
			if _, err := cel.Function(name, declare(fmt.Sprint(name, params), params, result, binding))(env); err != nil {
				return nil, err
			}
		}
		return env, nil
	}
}

// dataFunctions are Kyverno's functions that depend only on their arguments.
func dataFunctions() []cel.EnvOption {
	text, dyn := cel.StringType, cel.DynType
	list := cel.ListType(dyn)
	return []cel.EnvOption{
		function("md5 hash.md5", takes(text), text, digest(md5.New)),
		function("sha1 hash.sha1", takes(text), text, digest(sha1.New)),
		function("sha256 hash.sha256", takes(text), text, digest(sha256.New)),
		function("math.round", takes(cel.DoubleType, cel.IntType), cel.DoubleType, round),
		function("json.unmarshal", takes(text), dyn, func(a args) (any, error) { return parseJSON([]byte(a.str(0))) }),
		function("json.marshal", takes(dyn), text, marshalJSON),
		function("yaml.parse", takes(text), dyn, parseYAML),
		function("x509.decode", takes(text), dyn, func(a args) (any, error) { return jp.DecodeX509(a.str(0)) }),
		function("gzip.compress", takes(text), cel.BytesType, compress),
		function("gzip.decompress", takes(cel.BytesType), text, decompress),
		function("listObjToMap transform.listObjToMap", takes(list, list, text, text), cel.MapType(text, dyn), listsToMap),
		function("parseServiceAccount user.parseServiceAccount", takes(text), cel.MapType(text, text), parseServiceAccount),
	}
}

func digest(algorithm func() hash.Hash) body {
	return func(a args) (any, error) {
		h := algorithm()
		h.Write([]byte(a.str(0)))
		return hex.EncodeToString(h.Sum(nil)), nil
	}
}

func round(a args) (any, error) {
	shift := math.Pow(10, float64(a[1].(types.Int)))
	return math.Round(float64(a[0].(types.Double))*shift) / shift, nil
}

// parseJSON gives every number as a double, as Kyverno does.
func parseJSON(data []byte) (any, error) {
	var tree any
	err := json.Unmarshal(data, &tree)
	return tree, err
}

func marshalJSON(a args) (any, error) {
	tree, err := toTree(a[0])
	return value.JSON(tree), err
}

func parseYAML(a args) (any, error) {
	data, err := yaml.YAMLToJSON([]byte(a.str(0)))
	if err != nil {
		return nil, err
	}
	return parseJSON(data)
}

func compress(a args) (any, error) {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(a.str(0)))
	err = errors.Join(err, writer.Close())
	return packed.Bytes(), err
}

// unpackedLimit is the limit on a document, too.
const unpackedLimit = 16 << 20

func decompress(a args) (any, error) {
	reader, err := gzip.NewReader(bytes.NewReader(a[0].(types.Bytes)))
	if err != nil {
		return nil, err
	}
	data, err := io.ReadAll(io.LimitReader(reader, unpackedLimit+1))
	if len(data) > unpackedLimit {
		return nil, errors.New("gzip.decompress: the text is over the limit of 16 MiB")
	}
	return string(data), err
}

func listsToMap(a args) (any, error) {
	keys, keysErr := toTree(a[0])
	values, valuesErr := toTree(a[1])
	if len(value.ListAt(keys)) != len(value.ListAt(values)) {
		return nil, errors.New("listObjToMap: the lists differ in length")
	}
	entries := map[string]any{}
	for i, item := range value.ListAt(keys) {
		key, ok := value.At[any](item, a.str(2)).(string)
		if !ok {
			return nil, fmt.Errorf("listObjToMap: item %d has no string under %q", i, a.str(2))
		}
		entries[key] = value.At[any](values, value.Path{}.Index(i).Field(a.str(3))...)
	}
	return entries, errors.Join(keysErr, valuesErr)
}

func parseServiceAccount(a args) (any, error) {
	namespace, account := (&rule.User{Name: a.str(0)}).ServiceAccount()
	return map[string]any{"Name": account, "Namespace": namespace}, nil
}

// imageFunctions split references as go-containerregistry does: nginx is index.docker.io/library/nginx.
func imageFunctions() []cel.EnvOption {
	text, image := cel.StringType, cel.OpaqueType("kyverno.image")
	part := func(names string, result *cel.Type, get func(name.Reference) any) cel.EnvOption {
		return method(names, takes(image), result, func(a args) (any, error) { return get(a[0].Value().(name.Reference)), nil })
	}
	return []cel.EnvOption{
		function("image parseImageReference", takes(text), image, func(a args) (any, error) {
			reference, err := name.ParseReference(a.str(0))
			return opaque[name.Reference]{image, reference}, err
		}),
		function("isImage", takes(text), cel.BoolType, func(a args) (any, error) {
			_, err := name.ParseReference(a.str(0))
			return err == nil, nil
		}),
		part("registry", text, func(r name.Reference) any { return r.Context().RegistryStr() }),
		part("repository", text, func(r name.Reference) any { return r.Context().RepositoryStr() }),
		part("identifier", text, func(r name.Reference) any { return r.Identifier() }),
		part("tag", text, func(r name.Reference) any { return identifierOf[name.Tag](r) }),
		part("digest", text, func(r name.Reference) any { return identifierOf[name.Digest](r) }),
		part("containsDigest", cel.BoolType, func(r name.Reference) any { return identifierOf[name.Digest](r) != "" }),
	}
}

// identifierOf returns the tag or digest of a reference of form T, and "" for the other form.
func identifierOf[T name.Reference](reference name.Reference) string {
	if _, ok := reference.(T); ok {
		return reference.Identifier()
	}
	return ""
}
