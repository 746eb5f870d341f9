// Turns a cell into a script that V8's REPL mode takes: no types, and no module syntax.
"use strict";

const acorn = require("/usr/share/nodejs/acorn");

function withoutTypes(code) {
  const ts = require("/usr/share/nodejs/typescript");
  const { outputText, diagnostics } = ts.transpileModule(code, {
    reportDiagnostics: true,
    // An import that this cell does not use may be meant for the next.
    compilerOptions: { target: "es2022", module: "esnext", preserveValueImports: true },
  });
  for (const { file, start, messageText } of diagnostics) {
    const where = file ? ` (line ${file.getLineAndCharacterOfPosition(start).line + 1})` : "";
    throw new SyntaxError(ts.flattenDiagnosticMessageText(messageText, "\n") + where);
  }
  return outputText;
}

function importAsDeclarations({ source, specifiers }) {
  const loaded = `await __import(${source.raw})`;
  const declarations = specifiers.map(({ type, local, imported }) => {
    if (type === "ImportNamespaceSpecifier") return `const ${local.name} = ${loaded};`;
    const name = imported ? (imported.name ?? imported.value) : "default";
    return `const { ${JSON.stringify(name)}: ${local.name} } = ${loaded};`;
  });
  return declarations.join(" ") || `void ${loaded};`;
}

// Yields [start, end, replacement].
function* edits(node) {
  if (node.type === "ImportDeclaration") {
    return yield [node.start, node.end, importAsDeclarations(node)];
  }
  if (node.type === "ImportExpression") yield [node.start, node.start, "__"];
  if (node.type === "ExportNamedDeclaration" || node.type === "ExportDefaultDeclaration") {
    yield [node.start, node.declaration?.start ?? node.end, ";"];
  }
  for (const child of Object.values(node).flat()) {
    if (typeof child?.type === "string") yield* edits(child);
  }
}

function withoutModuleSyntax(code) {
  if (!/\b(import|export)\b/.test(code)) return code;
  const program = acorn.parse(code, {
    ecmaVersion: "latest",
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
  });
  for (const [start, end, text] of [...edits(program)].sort((a, b) => b[0] - a[0])) {
    // The lines keep their numbers.
    const breaks = code.slice(start, end).replace(/[^\n]/g, "");
    code = code.slice(0, start) + text + breaks + code.slice(end);
  }
  return code;
}

exports.rewrite = (code, language) =>
  withoutModuleSyntax(language === "typescript" ? withoutTypes(code) : code);
