package repo

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/patchbay/patchbay/internal/testenv"
)

const module = "github.com/patchbay/patchbay"

// given declares the variables that a fragment may use without declaring them.
const given = `
var (
	ctx     context.Context
	h       *host.Host
	s       *session.Session
	model   llm.Provider
	bot     *agent.Agent
	threads *thread.Threads
	key     thread.Key
)
`

// dispatcher runs the block that is named in a file beside the binary. The worker
// of a script has no such file.
const dispatcher = `package main

import (
	"os"

	"github.com/patchbay/patchbay/agent/codemode"
%s)

func main() {
	name, err := os.ReadFile(os.Args[0] + ".block")
	if err != nil {
		codemode.Main()
		panic(err)
	}
	map[string]func(){
%s	}[string(name)]()
}
`

var (
	packageClause = regexp.MustCompile(`(?m)^package \w+`)
	testFunc      = regexp.MustCompile(`(?m)^func (Test\w+)\(t \*testing\.T\)`)
)

func packageName(block int) string { return fmt.Sprintf("block%d", block) }

// compile builds the Go blocks, and returns one binary that holds all the programs
// among them, since linking each by itself would take far longer.
//
// A block is a whole file, a fragment, or an excerpt of a file in the repository. Code
// that needs a contrib module must be an excerpt, which that module's tests compile.
func compile(t *testing.T, all []block) string {
	root, tmp := testenv.Root(t), t.TempDir()
	overlay := map[string]string{}
	add := func(name, code string) {
		file := filepath.Join(tmp, fmt.Sprintf("%d.go", len(overlay)))
		write(t, file, code)
		overlay[filepath.Join(root, "docs", filepath.FromSlash(name))] = file
	}
	isExcerpt, known := excerpts(t), importPaths(t)
	var imports, programs strings.Builder
	for i, b := range all {
		if b.language != "go" {
			continue
		}
		name, entry := packageName(i), entryPoint(b.text)
		code := fmt.Sprintf("\n//line %s:%d\n%s", b.page, b.line, b.text)
		switch {
		case packageClause.MatchString(code):
			add(name+"/block.go", packageClause.ReplaceAllString(code, "package "+name))
		case isExcerpt(b.text):
			continue
		default:
			add(name+"/block.go", complete(t, name, code, known))
		}
		if entry == "" {
			fmt.Fprintf(&imports, "_ %q\n", module+"/docs/"+name)
			continue
		}
		add(name+"/entry.go", complete(t, name, entry, known))
		fmt.Fprintf(&imports, "%q\n", module+"/docs/"+name)
		fmt.Fprintf(&programs, "%q: %[1]s.Main,\n", name)
	}
	add("programs/main.go", fmt.Sprintf(dispatcher, &imports, &programs))

	config, binary := filepath.Join(tmp, "overlay.json"), filepath.Join(tmp, "programs")
	if runtime.GOOS == "windows" {
		binary += ".exe"
	}
	data, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	if err != nil {
		t.Fatal(err)
	}
	write(t, config, string(data))
	goCommand(t, "build", "-overlay", config, "-ldflags=-s -w", "-o", binary, "./docs/programs")
	return binary
}

// entryPoint returns a function Main that runs the program or the tests in code, if it has any.
func entryPoint(code string) string {
	var tests string
	for _, m := range testFunc.FindAllStringSubmatch(code, -1) {
		tests += fmt.Sprintf("{Name: %q, F: %[1]s},", m[1])
	}
	switch {
	case tests != "":
		return "func Main() { testing.Main(regexp.MatchString, []testing.InternalTest{" + tests + "}, nil, nil) }"
	case strings.Contains(code, "\nfunc main() {"):
		return "func Main() { main() }"
	}
	return ""
}

// excerpts returns a function that reports whether code stands in a Go file of the
// repository, whatever its indentation.
func excerpts(t *testing.T) func(code string) bool {
	squeeze := func(code string) string { return strings.Join(strings.Fields(code), " ") }
	var sources []string
	for _, code := range files(t, ".go") {
		sources = append(sources, squeeze(code))
	}
	return func(code string) bool {
		code = squeeze(code)
		return slices.ContainsFunc(sources, func(source string) bool { return strings.Contains(source, code) })
	}
}

// importPaths returns the packages that a fragment may use, by name.
func importPaths(t *testing.T) map[string]string {
	paths := strings.Fields("context encoding/json errors fmt log log/slog net/http net/netip os regexp strings testing time")
	byName := map[string]string{}
	for _, p := range append(paths, publicPackages(t)...) {
		byName[path.Base(p)] = p
	}
	return byName
}

// complete makes a file of a fragment, which is either declarations or the statements
// of a function that returns an error. It must not name a variable after a package.
func complete(t *testing.T, name, code string, known map[string]string) string {
	parse := func(code string) (*ast.File, error) {
		return parser.ParseFile(token.NewFileSet(), "", "package p\n"+code, parser.SkipObjectResolution)
	}
	file, err := parse(code)
	if err != nil {
		code = given + "func _() (err error) {{" + code
		if file, err = parse(code + "}}"); err != nil {
			t.Fatal(err)
		}
		// A fragment may end with variables that it has not used yet.
		body := file.Decls[1].(*ast.FuncDecl).Body.List[0].(*ast.BlockStmt)
		for _, statement := range body.List {
			if assign, ok := statement.(*ast.AssignStmt); ok && assign.Tok == token.DEFINE {
				for _, left := range assign.Lhs {
					if variable := left.(*ast.Ident).Name; variable != "_" {
						code += "_ = " + variable + "\n"
					}
				}
			}
		}
		code += "}\nreturn }"
	}
	head := "package " + name + "\n"
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if id, ok := selector.X.(*ast.Ident); ok && known[id.Name] != "" {
				if line := fmt.Sprintf("import %q\n", known[id.Name]); !strings.Contains(head, line) {
					head += line
				}
			}
		}
	}
	return head + code
}
