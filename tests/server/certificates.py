import trustme

import mner


def issue(folder, name="127.0.0.1", **dates):
    """A new authority, and a certificate from it that serves either end."""
    folder.mkdir(exist_ok=True)
    tls = mner.Tls(ca=folder / "ca.pem", cert=folder / "cert.pem", key=folder / "key.pem")
    authority = trustme.CA()
    leaf = authority.issue_cert(name, **dates)
    authority.cert_pem.write_to_path(tls.ca)
    leaf.cert_chain_pems[0].write_to_path(tls.cert)
    leaf.private_key_pem.write_to_path(tls.key)
    return tls
