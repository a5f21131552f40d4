// The build keeps this file apart, so that only a step that parses reads it.
export { default as grammar } from '@tree-sitter-grammars/tree-sitter-hcl/tree-sitter-hcl.wasm';
export { Language, Parser, type TreeCursor } from 'web-tree-sitter';
export { default as runtime } from 'web-tree-sitter/web-tree-sitter.wasm';
