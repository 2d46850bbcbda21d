import { type ComponentProps, memo, type ReactNode } from "react";
import ReactMarkdown, { type Components, defaultUrlTransform, type ExtraProps } from "react-markdown";
import remarkGfm from "remark-gfm";
import { Code } from "./code.js";
import { CopyButton, Link } from "./controls.js";
import { Icon } from "./icon.js";
import { wouldFreeze } from "./markdown-limits.js";
import { Boundary } from "./states.js";

/** Such as `src/a.js:2`. With no folder, a parser takes its name for a scheme. */
const FILE_AND_LINE = /^[\w@./-]+\.[a-z]\w{0,9}(:\d+(-\d+)?){1,2}$/i;

function pathIn(href: string): string {
  const path = href.replace(/[#?].*|(:\d+(-\d+)?){1,2}$/, "").replace(/^\.\//, "");
  try {
    return decodeURIComponent(path);
  } catch {
    return path;
  }
}

/** An address opens in a new tab, and a path in the second pane. */
function Anchor({ href = "", children }: ComponentProps<"a">): ReactNode {
  if (/^(https?|mailto):/i.test(href)) {
    return (
      <a href={href} title={href} target="_blank" rel="noopener noreferrer">
        {children}
      </a>
    );
  }
  const leadsNowhere = !FILE_AND_LINE.test(href) && /^([#?]|\/\/|[\w+.-]+:|$)/.test(href);
  return leadsNowhere ? children : <Link to={{ file: pathIn(href) }}>{children}</Link>;
}

function CodeBlock({ node }: ExtraProps): ReactNode {
  const [code] = node?.children ?? [];
  if (code?.type !== "element") return null;
  const text = code.children.map((child) => (child.type === "text" ? child.value : "")).join("");
  const language = /language-([^\s,]+)/.exec(String(code.properties.className))?.[1];
  return (
    <div className="code-block">
      <Code text={text.replace(/\n$/, "")} language={language} />
      <CopyButton text={text} label="Copy code" />
    </div>
  );
}

const COMPONENTS: Components = {
  a: Anchor,
  // A host and its port have the same shape, so in code only a path with a folder is a link.
  code: ({ children }) => {
    const code = <code>{children}</code>;
    const text = String(children);
    return FILE_AND_LINE.test(text) && text.includes("/") ? <Anchor href={text}>{code}</Anchor> : code;
  },
  pre: CodeBlock,
  // Fetching an image would tell its host whatever the model put in the address.
  img: ({ src, alt }) => <Anchor href={String(src ?? "")}>Image: {alt || String(src ?? "")}</Anchor>,
  input: ({ checked }) => (
    <span role="img" aria-label={checked ? "Done" : "Not done"}>
      <Icon name={checked ? "done" : "circle"} />
    </span>
  ),
  table: ({ children }) => (
    // biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls
    <div className="table" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
};

/** HTML in the text is shown as text. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const plain = <p className="plain">{text}</p>;
  if (wouldFreeze(text)) return plain;
  return (
    <div className="markdown">
      <Boundary fallback={plain}>
        <ReactMarkdown
          remarkPlugins={[remarkGfm]}
          components={COMPONENTS}
          urlTransform={(url) => (FILE_AND_LINE.test(url) ? url : defaultUrlTransform(url))}
        >
          {text}
        </ReactMarkdown>
      </Boundary>
    </div>
  );
});
