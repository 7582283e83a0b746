"""A whole result's JSON, deflated against what it shares with its model's other results."""

import zlib

import orjson
from isal import isal_zlib

from adaptms.domain.summary import ModelSummary

# Stored payloads refer to this text byte by byte: it never changes.
_SHARED = (
    b'{"state":"final","state_reason":null,"released_by":null,"released_at":null,"newer_result":'
    b'null,"result_id":"","model_id":"","status":"called","call":"","probabilities":{},"why":"new_'
    b'sample","supersedes":null,"call_changed":false,"reason":null,"reason_code":null,"standing":{'
    b'"state":"qualified","site":"","instrument":"","basis":"labelled","evidence":0,"lacking":0,"u'
    b'ncertainty":0.0,"unlike":false,"drift":null},"contributions":[{"protein":"","gene":"","value'
    b'":0,"contribution":0}],"quality":{"depth":0,"missing":0.0,"anchors":1.0,"shift":0.0,"distanc'
    b'e":0.0,"spread":0.0,"correlation":0.0,"contamination":{},"contaminated":[]},"provenance":{"p'
    b'roteins_used":[""],"proteins_missing":[""],"regrouped":{"matched":{},"ambiguous":[]},"featur'
    b'e_list":"","recipe":{"method":"auto","selector":"ttest","classifier":"linear","top":100,"c":'
    b'0.01,"weighting":0,"refits":3,"factors":6},"cross_fitted":false,"prevalence":{"control":0.5}'
    b',"cohort":{"size":0,"per_class":{},"hash":"","widened":[],"balance":{},"missing_covariates":'
    b'[]},"notes":[],"reselected":false,"plausible":[""],"contributions_towards":"","failed":false'
    b',"source":{"name":"","sha256":"","format":""},"measurement":{"sha256":"","revision":1,"quant'
    b'ity":"unspecified","seq":0},"metadata_seq":0,"model_id":"","model_version":1,"calibration_id'
    b'":null,"cause_seq":0,"scored_as":{"id":"","subject":"","metadata":{},"relatives":[]},"softwa'
    b're":{"python":"3.1","adaptms":"0.","numpy":"2.","scipy":"1.","scikit-learn":"1."},"store":""'
    b',"time":""},"sample_id":"","subject":"","task":"","seq":0,"issued_at":"+00:00","notice":"For'
    b' research use only. Not for use in diagnostic procedures."},"doubted_proteins":[],'
)


def dictionary(model_id: str, summary: ModelSummary) -> bytes:
    """From a model's entry, which no erasure removes."""
    features = orjson.dumps(sorted(feature.protein for feature in summary.features))
    return features + _SHARED + model_id.encode()


def deflate(json: bytes, shared: bytes) -> bytes:
    """As zlib would, in a third of the time: every new sample waits for it."""
    packer = isal_zlib.compressobj(1, memLevel=6, zdict=shared)
    return packer.compress(json) + packer.flush()


def inflate(payload: bytes, shared: bytes) -> bytes:
    """Format 1 stored the JSON as it is."""
    if payload.startswith(b"{"):
        return payload
    return zlib.decompressobj(zdict=shared).decompress(payload)
