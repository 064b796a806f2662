"""LlamaIndex's default index, on our embedding model."""

from importlib.util import find_spec

from masheev_django.conf import ModelConfig
from masheev_django.providers.embeddings.local import LocalEmbedder


def is_wanted(options):
    return not options.alone and find_spec("llama_index") is not None


def build(documents, vectors=None):
    """Takes `(id, title, text)`, and returns a function from a question to the ids of its first five."""
    from llama_index.core import Document, VectorStoreIndex
    from llama_index.core.embeddings import BaseEmbedding
    from llama_index.core.schema import TextNode

    embedder = LocalEmbedder(ModelConfig(provider="local"))

    class SameModel(BaseEmbedding):
        def _get_text_embedding(self, text):
            return [float(value) for value in embedder.embed([text])[0]]

        _get_query_embedding = _aget_query_embedding = _get_text_embedding

    if vectors is None:
        given = [Document(id_=key, text=text, metadata={"title": title}) for key, title, text in documents]
        index = VectorStoreIndex.from_documents(given, embed_model=SameModel())
    else:
        nodes = [
            TextNode(id_=key, text=text, embedding=vector.tolist())
            for (key, _, text), vector in zip(documents, vectors, strict=True)
        ]
        index = VectorStoreIndex(nodes, embed_model=SameModel())
    retriever = index.as_retriever(similarity_top_k=5)
    return lambda question: [hit.node.ref_doc_id or hit.node_id for hit in retriever.retrieve(question)]
