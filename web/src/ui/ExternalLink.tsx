import type { ComponentChildren } from "preact";

/** A link to another site. Any address that is not http(s) leaves plain text. */
export function ExternalLink({
  url,
  children,
}: {
  url: string | null;
  children: ComponentChildren;
}) {
  if (!url || !/^https?:\/\//i.test(url)) return <span>{children}</span>;
  return (
    <a href={url} title={url} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}
