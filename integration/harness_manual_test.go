package integration

import (
	"bytes"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/russross/blackfriday/v2"
)

// clone is the top of the repository, as seen from these tests.
const clone = ".."

// A page is the README, or one of those under docs.
type page struct {
	name string // its path in the clone
	tree *blackfriday.Node
}

func readManual(t testing.TB) (pages []page) {
	t.Helper()
	files := os.DirFS(clone)
	names, err := fs.Glob(files, "docs/*.md")
	check(t, err)
	for _, name := range append(names, "README.md") {
		text, err := fs.ReadFile(files, name)
		check(t, err)
		parser := blackfriday.New(blackfriday.WithExtensions(blackfriday.CommonExtensions))
		pages = append(pages, page{name, parser.Parse(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")))})
	}
	return pages
}

// descendants lists the nodes of one kind under root, in reading order.
func descendants(root *blackfriday.Node, kind blackfriday.NodeType) (nodes []*blackfriday.Node) {
	root.Walk(func(n *blackfriday.Node, entering bool) blackfriday.WalkStatus {
		if entering && n.Type == kind {
			nodes = append(nodes, n)
		}
		return blackfriday.GoToNext
	})
	return nodes
}

func (p page) blocks(language string) (blocks []string) {
	for _, n := range descendants(p.tree, blackfriday.CodeBlock) {
		if string(n.Info) == language {
			blocks = append(blocks, string(n.Literal))
		}
	}
	return blocks
}

// links lists where the page's links and images point.
func (p page) links() (links []string) {
	for _, n := range append(descendants(p.tree, blackfriday.Link), descendants(p.tree, blackfriday.Image)...) {
		links = append(links, string(n.Destination))
	}
	return links
}

// anchors names each heading as GitHub does.
func (p page) anchors() (anchors []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, heading := range descendants(p.tree, blackfriday.Heading) {
		var title []byte
		for n := heading.FirstChild; n != nil; n = n.Next {
			title = append(title, n.Literal...)
		}
		anchors = append(anchors, strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(string(title)), ""), " ", "-"))
	}
	return anchors
}
