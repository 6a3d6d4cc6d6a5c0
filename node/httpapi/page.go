package httpapi

import (
	"cmp"
	"embed"
	"net/http"
	"path"
)

// pagePolicy allows the page its own files and the API, and has the browser
// refuse to turn any string into markup.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

//go:embed page openapi.yaml
var files embed.FS

func getPage(w http.ResponseWriter, r *request) error {
	w.Header().Set("Content-Security-Policy", pagePolicy)
	return writeFile(w, "page/"+cmp.Or(r.PathValue("file"), "index.html"))
}

func getOpenAPI(w http.ResponseWriter, _ *request) error { return writeFile(w, "openapi.yaml") }

// writeFile does not ask the system for types: on Windows a script may be text/plain.
func writeFile(w http.ResponseWriter, name string) error {
	content, err := files.ReadFile(name)
	if err != nil {
		return errNoRoute
	}
	w.Header().Set("Content-Type", map[string]string{
		".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".yaml": "application/yaml",
	}[path.Ext(name)])
	_, _ = w.Write(content) // the caller may have left
	return nil
}
