import { ImageOff } from "lucide-preact";
import { useEffect, useMemo } from "preact/hooks";
import { useFetched } from "./hooks";

interface Props {
  /** Identifies the image. It is fetched again when this changes. */
  name: string;
  alt: string;
  load(): Promise<Blob>;
}

/** An image from the API. An `<img>` cannot fetch one itself, as it cannot send the device key. */
export function FetchedImage({ name, alt, load }: Props) {
  const { data, problem } = useFetched(name, load);
  const url = useMemo(() => data && URL.createObjectURL(data), [data]);
  useEffect(() => () => url && URL.revokeObjectURL(url), [url]);
  return (
    <span class="image" title={problem}>
      {url && <img src={url} alt={alt} />}
      {problem && <ImageOff role="img" aria-label={`${alt} cannot be shown`} />}
    </span>
  );
}
