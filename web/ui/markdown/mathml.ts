import temml, { type Options } from 'temml';
import 'temml/dist/Temml-Local.css';

const MAX_CHARS = 5000;
/**
 * With macros of its own, a short formula can grow into millions of elements. `\cancelto` needs a picture that the page's
 * policy refuses. `\ref` makes an empty link that replaces the fragment of the page's address, which names the conversation.
 */
const REFUSED = /\\(?:cancelto|(?:eq)?ref|[gex]?def|(?:future)?let|(?:new|renew|provide)command)(?![a-z])/;
/**
 * The library loops over the number of columns that `alignat` is given, so a large one would freeze the tab. The number and
 * each environment's name must be written plainly, with no macro that could move them.
 */
const UNBOUNDED =
  /\\begin(?!\s*\{[a-zA-Z]+\*?\})|\{align(?:ed)?at\*?\}(?<!\\end\s*\{[a-z*]+\})(?!\s*\{\d\d?\})|\\(?:@|expandafter|TextOrMath)/;
/** The most that a formula may give as a length, in ems and in points. */
const MAX_SIZE: [number, number] = [10, 100];

interface TreeNode {
  attributes?: Record<string, string>;
  style?: Record<string, string>;
  readonly children?: readonly TreeNode[];
  toNode(): Node;
}

/** Only the tree can be changed before any element exists. The package's types do not fit its ES module. */
const library = temml as unknown as { __renderToMathMLTree(tex: string, options: Options): TreeNode };

/** TeX as a MathML element. It gives nothing for TeX that is wrong, refused or too large. */
export function mathmlOf(tex: string, displayMode: boolean): Node | undefined {
  if (tex.length > MAX_CHARS || REFUSED.test(tex) || UNBOUNDED.test(tex)) return undefined;
  // In TeX, the rest of a line after `%` is a comment. In a reply, that sign nearly always means per cent.
  const escaped = tex.replace(/\\[\s\S]|%/g, (found) => (found === '%' ? '\\%' : found));
  try {
    const tree = library.__renderToMathMLTree(escaped, { displayMode, throwOnError: true, maxSize: MAX_SIZE });
    confine(tree);
    return tree.toNode();
  } catch {
    return undefined;
  }
}

/** A formula gets no ID or link on the page. The page's policy refuses a `style` attribute, but allows the property. */
function confine(node: TreeNode): void {
  if (node.attributes) {
    const { id: _id, href: _href, style: cssText, ...others } = node.attributes;
    node.attributes = others;
    if (cssText) node.style = { cssText, ...node.style };
  }
  node.children?.forEach(confine);
}
