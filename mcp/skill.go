package mcp

import "encoding/json"

// ExtensionSkills names the extension by which a server offers skills: folders of
// instructions for a model, each with a SKILL.md, whose files are resources.
const ExtensionSkills = "io.modelcontextprotocol/skills"

// The methods of the skills extension.
const (
	MethodListSkills    = "skills/list"
	MethodGetSkill      = "skills/get"
	MethodReadDirectory = "resources/directory/read"
)

// Skill describes a skill, without its text. It is known by its server and its
// URI, since names need not be unique.
type Skill struct {
	// URI is that of its SKILL.md, such as "skill://refunds/SKILL.md".
	URI         string           `json:"uri"`
	Frontmatter SkillFrontmatter `json:"frontmatter"`
	Files       SkillFiles       `json:"resources"`
}

// SkillFrontmatter is the YAML with which a SKILL.md begins.
type SkillFrontmatter struct {
	Name        string `json:"name"`
	Description string `json:"description"` // what the skill does, and when to use it
	Extra       Fields `json:",embed"`
}

// SkillFiles lists all of a skill's files, with its SKILL.md. It is nil for a
// skill that is generated on demand, whose files cannot be known beforehand.
type SkillFiles []SkillFile

// SkillFile is what a file of a skill is checked against when it is read.
type SkillFile struct {
	URI    string `json:"uri"`
	Digest string `json:"digest"` // "sha256:" and 64 hexadecimal digits
	Size   int64  `json:"size"`
}

const dynamicFiles = `"dynamic"`

// MarshalJSON encodes nil as "dynamic".
func (f SkillFiles) MarshalJSON() ([]byte, error) {
	if f == nil {
		return []byte(dynamicFiles), nil
	}
	return json.Marshal([]SkillFile(f))
}

// UnmarshalJSON undoes MarshalJSON.
func (f *SkillFiles) UnmarshalJSON(data []byte) error {
	if *f = nil; string(data) == dynamicFiles {
		return nil
	}
	return json.Unmarshal(data, (*[]SkillFile)(f))
}
