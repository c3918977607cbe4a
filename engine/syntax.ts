// What a piece of a script's syntax tree does, as far as that can be told without running it.
import type { AnyNode } from 'acorn';

export function isFunction({ type }: AnyNode): boolean {
  return type === 'ArrowFunctionExpression' || type === 'FunctionExpression';
}

/** The name of the function that a statement declares, if that is all it does. */
export function declaredName(statement: AnyNode): string | undefined {
  const node = ('declaration' in statement && statement.declaration) || statement;
  if (node.type === 'FunctionDeclaration') return node.id?.name;
  const [only, other] = node.type === 'VariableDeclaration' ? node.declarations : [];
  return !other && only?.id.type === 'Identifier' && only.init && isFunction(only.init) ? only.id.name : undefined;
}

/** Whether it awaits something outside any function. */
export function awaits(part: unknown): boolean {
  return some(part, (node) => {
    if (isFunction(node) || node.type === 'FunctionDeclaration') return false;
    return node.type === 'AwaitExpression' || (node.type === 'ForOfStatement' && node.await) || undefined;
  });
}

/** What is called first in a chain such as `main().then(...)`, if that is a name or a function. */
export function calleeOf(node: AnyNode): AnyNode | undefined {
  if (node.type === 'UnaryExpression') return node.operator === 'void' ? calleeOf(node.argument) : undefined;
  if (node.type !== 'CallExpression') return undefined;
  const { callee } = node;
  if (callee.type === 'MemberExpression') return calleeOf(callee.object);
  return callee.type === 'Identifier' || isFunction(callee) ? callee : undefined;
}

/** The calls of the function with this name that lie outside any function, and are not handed to another call. */
export function looseCallsIn(part: unknown, name: string): AnyNode[] {
  const found: AnyNode[] = [];
  some(part, (node) => {
    if (isFunction(node) || ['FunctionDeclaration', 'ClassBody', 'ChainExpression'].includes(node.type)) return false;
    if (node.type !== 'CallExpression') return undefined;
    const callee = calleeOf(node);
    if (callee && isNamed(callee, name)) found.push(node);
    return false;
  });
  return found.sort((a, b) => a.start - b.start);
}

export function calls(part: unknown, name: string): boolean {
  return some(part, (node) => (node.type === 'CallExpression' && isNamed(node.callee, name)) || undefined);
}

/** Whether it calls the function with this name, or hands it to anything that might. */
export function mayRun(part: unknown, name: string): boolean {
  return some(part, (node) => {
    if (node.type === 'Identifier') return node.name === name;
    if (node.type === 'ExportSpecifier' || ('params' in node && mayRun(node.params, name))) return false;
    if (node.type === 'Property' && !node.computed) return mayRun(node.value, name);
    if (node.type !== 'MemberExpression' || node.computed) return undefined;
    const runs = ['call', 'apply', 'bind'].some((method) => isNamed(node.property, method));
    return (runs || !isNamed(node.object, name)) && mayRun(node.object, name);
  });
}

function isNamed(node: AnyNode, name: string): boolean {
  return node.type === 'Identifier' && node.name === name;
}

/** Whether `judge` holds for any node. It returns nothing to have a node's children judged in its place. */
function some(part: unknown, judge: (node: AnyNode) => boolean | undefined): boolean {
  if (typeof part !== 'object' || part === null) return false;
  return judge(part as AnyNode) ?? Object.values(part).some((child) => some(child, judge));
}
