package httpapi

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/twinkad/twinkad/node"
)

// A section is a mapping of openapi.yaml, with references followed as it is read.
type section struct{ root, here map[string]any }

func readOpenAPI() section {
	var root map[string]any
	if err := yaml.Unmarshal(must(files.ReadFile("openapi.yaml")), &root); err != nil {
		panic(err)
	}
	return section{root, root}
}

func (s section) enter(value any) section {
	s.here, _ = value.(map[string]any)
	if ref, ok := s.here["$ref"].(string); ok {
		if s = (section{s.root, s.root}).at(strings.Split(ref, "/")[1:]...); s.here == nil {
			panic("nothing is at " + ref)
		}
	}
	return s
}

func (s section) at(keys ...string) section {
	for _, key := range keys {
		s = s.enter(s.here[key])
	}
	return s
}

func (s section) list(key string) []any {
	list, _ := s.here[key].([]any)
	return list
}

// parts are the schemas that all hold of a value.
func (s section) parts() []section {
	parts := []section{s}
	for _, part := range s.list("allOf") {
		parts = append(parts, s.enter(part).parts()...)
	}
	return parts
}

// check is stricter than JSON Schema: a field that is not described is an error.
func (s section) check(value any) error {
	var fits bool
	switch kind := s.parts()[len(s.parts())-1].here["type"]; value := value.(type) {
	case map[string]any:
		if kind == "object" {
			return s.checkObject(value)
		}
	case []any:
		for _, element := range value {
			if err := s.at("items").check(element); err != nil {
				return err
			}
		}
		fits = kind == "array"
	case string:
		pattern, _ := s.here["pattern"].(string)
		fits = kind == "string" && regexp.MustCompile(pattern).MatchString(value) &&
			(s.list("enum") == nil || slices.Contains(s.list("enum"), any(value)))
	case float64:
		fits = kind == "number" || kind == "integer" && value == float64(int64(value))
	case bool:
		fits = kind == "boolean"
	}
	if !fits {
		return fmt.Errorf("%#v does not fit %v", value, s.here)
	}
	return nil
}

func (s section) checkObject(object map[string]any) error {
	for _, part := range s.parts() {
		for _, name := range part.list("required") {
			if object[name.(string)] == nil {
				return fmt.Errorf("%s is missing", name)
			}
		}
	}
	for name, value := range object {
		schema := s.at("additionalProperties")
		for _, part := range s.parts() {
			if property := part.at("properties", name); property.here != nil {
				schema = property
			}
		}
		if err := schema.check(value); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// checkAnswer holds a reply to one response of an operation.
func (s section) checkAnswer(a answer) error {
	contentType, _, _ := strings.Cut(a.header.Get("Content-Type"), ";")
	content := s.at("content", contentType)
	switch {
	case s.here != nil && s.here["content"] == nil && a.body == "":
		return nil
	case content.here == nil || a.body == "":
		return fmt.Errorf("status %d with %q is not described: %q", a.status, contentType, a.body)
	case content.here["schema"] == nil:
		return nil
	}
	for line := range strings.Lines(a.body) {
		var value any
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			return err
		}
		if err := content.at("schema").check(value); err != nil {
			return err
		}
	}
	return nil
}

func TestOpenAPIListsTheRoutes(t *testing.T) {
	var described, served []string
	paths := readOpenAPI().at("paths")
	for path := range paths.here {
		for method := range paths.at(path).here {
			if operation := paths.at(path, method); operation.here != nil {
				var names []string
				for _, parameter := range operation.list("parameters") {
					names = append(names, operation.enter(parameter).here["name"].(string))
				}
				described = append(described, fmt.Sprint(strings.ToUpper(method), path, names, operation.here["security"] != nil))
			}
		}
	}
	manual := string(must(os.ReadFile("../../docs/http-api.md")))
	for _, rt := range new(Server).routes() {
		served = append(served, fmt.Sprint(rt.method, rt.path, rt.parameters, rt.open))
		if !strings.Contains(manual, "`"+rt.method+" "+rt.path) {
			t.Errorf("the manual does not mention %s %s", rt.method, rt.path)
		}
	}
	slices.Sort(described)
	slices.Sort(served)
	if !slices.Equal(described, served) {
		t.Errorf("described:\n%s\nserved:\n%s", strings.Join(described, "\n"), strings.Join(served, "\n"))
	}
	for _, k := range kinds() {
		if err := readOpenAPI().at("components", "schemas", "Code").check(k.code); err != nil {
			t.Error(err)
		}
	}
}

func TestOpenAPIDescribesEveryReply(t *testing.T) {
	t.Parallel()
	for name, keys := range map[string][]node.NetworkKey{"private": nil, "keyed": {node.NewNetworkKey()}} {
		t.Run(name, func(t *testing.T) {
			n := startNetwork(t, 3, node.Config{NetworkKeys: keys})
			a := startAPI(t, n, Token{})
			mux, untried := http.NewServeMux(), map[string]bool{}
			for _, rt := range a.routes() {
				mux.Handle(rt.method+" "+rt.path, http.NotFoundHandler())
				untried[rt.method+" "+rt.path] = true
			}
			for _, line := range tour(startNode(t, node.Config{NetworkKeys: keys})) {
				words := strings.Fields(line)
				_, pattern := mux.Handler(must(http.NewRequest(words[0], words[1], nil)))
				delete(untried, pattern)
				reply := a.ask(t, line)
				operation := readOpenAPI().at("paths", strings.Fields(pattern)[1], strings.ToLower(words[0]))
				if err := operation.at("responses", strconv.Itoa(reply.status)).checkAnswer(reply); err != nil {
					t.Errorf("%s: %v", line, err)
				}
			}
			if len(untried) > 0 {
				t.Errorf("the tour leaves out %v", slices.Sorted(maps.Keys(untried)))
			}
		})
	}
}

// tour is a request for every route, in an order in which each succeeds. It pings another.
func tour(another *node.Node) []string {
	signed := node.Sign(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), "a salt", 1, node.BytesValue([]byte("hello")))
	return []string{
		"POST /v1/peers/" + known + "?port=7001&seed",
		"GET /v1/peers/" + known,
		"GET /v1/trace/" + known,
		"GET /v1/scrape/" + known,
		"GET /v1/sample?count=1",
		"PUT /v1/announcements/" + known + "?port=7000",
		`POST /v1/announcements {"infohash":"` + unknown + `","port":7000}`,
		"GET /v1/announcements/" + known,
		"GET /v1/announcements",
		"GET /v1/status/announcements",
		"DELETE /v1/announcements/" + known,
		"POST /v1/items?cas=0 " + string(must(itemBody(signed))),
		"GET /v1/items/" + signed.Key.String() + "?salt=a+salt",
		`PUT /v1/items {"value":"Hello World!"}`,
		"GET /v1/items",
		"DELETE /v1/items/e5f96f6f38320f0f33959cb4d3d656452117aadb", // BEP 44's vector
		"GET /v1/resolve?host=127.0.0.1",
		"GET /v1/ping?node=" + another.Addrs()[0].String(),
		"GET /v1/status", "GET /metrics", "GET /healthz", "GET /readyz",
		"GET /", "GET /page/main.js", "GET /openapi.yaml",
	}
}
