// A script is the body of an async function, but models also write modules, whole functions and fenced code. Each edit
// here keeps every line where it is, so that an error names the line as the model wrote it.

import { type AnyNode, parse } from 'acorn';
import { awaits, calleeOf, calls, declaredName, isFunction, looseCallsIn, mayRun } from './syntax.js';

const FENCE = /^(\s*)```[\w-]*[ \t]*(\r?\n[\s\S]*?)```\s*$/;
/** Makes the script's end wait for a promise. The code gets a copy, so that an error which it leaves unhandled counts. */
const WATCH =
  '(value) => value instanceof Promise ? ($started.push(Promise.allSettled([value])), value.then()) : value';

interface Parsed {
  readonly code: string;
  /** Without directives and empty statements. */
  readonly statements: readonly AnyNode[];
  /** Where the last statement that awaits something outside any function begins. */
  readonly lastAwaitAt?: number;
}

/** The source of an async function that runs the code. Throws a `SyntaxError` for an import. */
export function functionSource(code: string): string {
  const unfenced = code.replace(FENCE, '$1$2').replace(/^#!/, '//');
  return `(($started, $watch = ${WATCH}) => async function () {${bodyOf(parsed(unfenced))}\n})([])`;
}

/** Code that does not parse has no statements, so it is left as it is, for the engine to report. */
function parsed(code: string): Parsed {
  const allowed = {
    allowReturnOutsideFunction: true,
    allowAwaitOutsideFunction: true,
    allowImportExportEverywhere: true,
  };
  try {
    const { body } = parse(code, { ecmaVersion: 'latest', locations: true, ...allowed });
    const statements = body.filter(
      (node) => node.type !== 'EmptyStatement' && !('directive' in node && body.length > 1),
    );
    return { code, statements, lastAwaitAt: statements.findLast(awaits)?.start };
  } catch {
    return { code, statements: [] };
  }
}

function bodyOf(source: Parsed): string {
  const { code, statements } = source;
  const entry = entryOf(source);
  const last = statements.findLast(({ type }) => type !== 'FunctionDeclaration');
  let body = '';
  let at = 0;
  for (const node of statements) {
    body += code.slice(at, node.start) + statementOf(node, source, node === last && !entry);
    at = node.end;
  }
  const ending = entry ? `return typeof ${entry} === 'function' ? ${entry}({ tools }) : ${entry};` : '';
  return `${body}${code.slice(at)}\n;for (const each of $started) await each;${ending}`;
}

/** The value of the statement that `isLast` counts as returned. */
function statementOf(node: AnyNode, source: Parsed, isLast: boolean): string {
  // Any other function may be meant to run only beside the rest, as a ticker does.
  const mayLeaveCalls = node.start > (source.lastAwaitAt ?? -1);
  const textOf = (part: AnyNode) => watched(part, mayLeaveCalls ? looseCallsIn(part, 'main') : [], source.code);
  const linesBefore = (inner?: AnyNode | null) =>
    source.code.slice(node.start, inner?.start ?? node.end).replace(/[^\n]/g, '');
  switch (node.type) {
    case 'ImportDeclaration':
    case 'ExportAllDeclaration': {
      const error = new SyntaxError('A script cannot import. It reaches everything outside it through tools.');
      throw Object.assign(error, { line: node.loc?.start.line });
    }
    case 'ExportNamedDeclaration':
      return linesBefore(node.declaration) + (node.declaration ? textOf(node.declaration) : '');
    case 'ExportDefaultDeclaration':
      return `${linesBefore(node.declaration)}${declaredName(node) ? '' : 'const $default = '}${textOf(node.declaration)};`;
    case 'ExpressionStatement':
      return expressionOf(node.expression, textOf(node).replace(/;$/, ''), source, isLast);
    default:
      return textOf(node);
  }
}

/** A node's text, in which the script's end waits for each of these calls, as in `if (ready) main();`. */
function watched(node: AnyNode, looseCalls: readonly AnyNode[], code: string): string {
  let text = '';
  let at = node.start;
  for (const { start, end } of looseCalls) {
    text += `${code.slice(at, start)} $watch(${code.slice(start, end)})`;
    at = end;
  }
  return text + code.slice(at, node.end);
}

function expressionOf(node: AnyNode, text: string, { lastAwaitAt = 0 }: Parsed, isLast: boolean): string {
  if (isLast && isFunction(node)) return `;return (${text})({ tools });`;
  // With no `await` after it, the script would end before the calls of a `main()`.
  const isLeftRunning = calleeOf(node) && lastAwaitAt < node.end;
  if (isLeftRunning && (!isLast || node.type === 'UnaryExpression'))
    return `;$started.push((${text.replace(/^void\b/, '')}));`;
  // The model has not asked to read the value of a last `await tools.save(...)`, which can be large.
  const isStep = node.type === 'AssignmentExpression' || (node.type === 'AwaitExpression' && !calleeOf(node.argument));
  return isLast && !isStep
    ? `;$started.push((${text}));for (const each of $started) await each;return $started.at(-1);`
    : `${text};`;
}

/** What the code leaves for its host to call: its default export, a function `main`, or the one function that it is. */
function entryOf({ statements }: Parsed): string | undefined {
  const exported = statements.find((node) => node.type === 'ExportDefaultDeclaration');
  const names = statements.flatMap((node) => declaredName(node) ?? []);
  const exportedName =
    exported?.declaration.type === 'Identifier' ? exported.declaration.name : exported && declaredName(exported);
  // What is exported may be a value, or a function that the code has already called and that must not run twice.
  if (exported && !names.includes(exportedName ?? ''))
    return exportedName && calls(statements, exportedName) ? undefined : '$default';
  const name = exportedName ?? (statements.length === 1 ? names[0] : names.find((each) => each === 'main'));
  const others = statements.filter((node) => node !== exported && declaredName(node) !== name);
  return name && !mayRun(others, name) ? name : undefined;
}
